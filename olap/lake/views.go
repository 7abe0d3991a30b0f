package lake

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

const viewsHeader = `-- Written by yoda-proxy, for an engine that does not read Iceberg; run it again after a table or its columns have changed.
-- For each table t there are two views: t has the current rows, and t_history every version.
-- The rows at an instant x are those of t_history where
--   _yoda_from <= x AND (_yoda_to IS NULL OR _yoda_to > x) AND _yoda_operation <> 'D'
`

// dialect is what differs between the two engines' view definitions.
type dialect struct {
	quote      func(name string) string
	createView string
	// types has those whose names are not Iceberg's.
	types map[string]string
	// filePath is the path of the file that a row comes from.
	filePath string
	// files returns the statements that make a folder's files a table.
	files func(table, columns, format, url string) string
}

func sparkViews(root string, tables []*table, given map[*table]string) string {
	if rest, inS3 := strings.CutPrefix(root, "s3://"); inS3 {
		root = "s3a://" + rest
	}
	return dialect{
		quote:      func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" },
		createView: "CREATE OR REPLACE TEMPORARY VIEW",
		types:      map[string]string{"long": "bigint", "timestamp": "timestamp_ntz", "timestamptz": "timestamp"},
		filePath:   "input_file_name()",
		files: func(table, columns, format, url string) string {
			return fmt.Sprintf("CREATE OR REPLACE TEMPORARY VIEW %s (%s) USING %s OPTIONS (path '%s', recursiveFileLookup 'true');\n",
				table, columns, format, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(url))
		},
	}.script(root, tables, given)
}

func trinoViews(root string, tables []*table, given map[*table]string) string {
	return dialect{
		quote:      func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` },
		createView: "CREATE OR REPLACE VIEW",
		types: map[string]string{
			"int": "integer", "long": "bigint", "float": "real", "timestamp": "timestamp(6)", "timestamptz": "timestamp(6)", "binary": "varbinary", stringType: "varchar",
		},
		filePath: `"$path"`,
		files: func(table, columns, format, url string) string {
			return fmt.Sprintf("DROP TABLE IF EXISTS %s;\nCREATE TABLE %[1]s (%s) WITH (format = '%s', external_location = '%s');\n",
				table, columns, strings.ToUpper(format), strings.ReplaceAll(url, "'", "''"))
		},
	}.script(root, tables, given)
}

func (d dialect) script(root string, tables []*table, given map[*table]string) string {
	var script strings.Builder
	script.WriteString(viewsHeader + "\n" + d.files(progressView, "seq bigint, last_commit bigint", "json", root+"/"+path.Dir(progressFile)))
	for _, t := range tables {
		if _, files := t.size(); files > 0 { // Without any there is no folder to name.
			script.WriteString("\n-- " + strconv.Quote(t.source.Relation.Schema) + "." + strconv.Quote(t.name()) + "\n" + d.views(root, given[t], t))
		}
	}
	return script.String()
}

// views read the folder, which also has the files of replaced snapshots and of a commit that is under way. So they take each
// version from the latest commit that all tables have. A rename puts a version with its end, and its deleted copy, into one commit.
func (d dialect) views(root, name string, t *table) string {
	var declared, shown, current []string
	declare := func(name, iceberg string) {
		declared = append(declared, d.quote(name)+" "+cmp.Or(d.types[iceberg], iceberg))
	}
	for _, f := range t.Fields {
		declare(f.InFiles, f.Type)
		shown = append(shown, d.quote(f.InFiles)+" AS "+d.quote(f.Name))
	}
	for _, c := range historyColumns[:catalog.HistoryTxn] {
		declare(c.Name, c.Type)
		shown = append(shown, c.Name)
	}
	for _, c := range t.currentColumns() {
		current = append(current, d.quote(c.Name))
	}
	files, versions := d.quote(name+filesSuffix), d.quote(name+historySuffix)
	return d.files(files, strings.Join(declared, ", "), "parquet", root+"/"+t.dir+dataDir) +
		fmt.Sprintf("%s %s AS\nSELECT %s\nFROM (SELECT f.*, row_number() OVER (PARTITION BY _yoda_seq ORDER BY _yoda_commit DESC, _yoda_to NULLS LAST) AS _yoda_copy\n"+
			"  FROM (SELECT *, CAST(regexp_extract(%s, '/([0-9]+)_[^/]*$', 1) AS bigint) AS _yoda_commit FROM %s) f\n"+
			"  WHERE _yoda_commit <= (SELECT max(last_commit) FROM yoda_progress)) v\nWHERE _yoda_copy = 1;\n",
			d.createView, versions, strings.Join(shown, ", "), d.filePath, files) +
		fmt.Sprintf("%s %s AS\nSELECT %s FROM %s WHERE _yoda_to IS NULL AND _yoda_operation <> 'D';\n",
			d.createView, d.quote(name), strings.Join(current, ", "), versions)
}
