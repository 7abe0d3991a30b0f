package lake

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

const viewsHeader = `-- Written by yoda-proxy; run it again after a table or its columns have changed.
-- For each table t there are two views: t has the current rows, and t_history every version.
-- The rows at an instant x are those of t_history where
--   _yoda_from <= x AND (_yoda_to IS NULL OR _yoda_to > x) AND _yoda_operation <> 'D'
`

// dialect is what differs between the two engines' view definitions.
type dialect struct {
	quote      func(name string) string
	createView string
	typeOf     func(column) string
	// files returns the statements that make a folder's files a table.
	files func(table, columns, format, url string) string
}

func sparkViews(root string, layouts []*layout) string {
	if rest, inS3 := strings.CutPrefix(root, "s3://"); inS3 {
		root = "s3a://" + rest
	}
	return dialect{
		quote:      func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" },
		createView: "CREATE OR REPLACE TEMPORARY VIEW",
		typeOf:     func(c column) string { return c.spark },
		files: func(table, columns, format, url string) string {
			return fmt.Sprintf("CREATE OR REPLACE TEMPORARY VIEW %s (%s) USING %s OPTIONS (path '%s', recursiveFileLookup 'true');\n",
				table, columns, format, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(url))
		},
	}.script(root, layouts)
}

func trinoViews(root string, layouts []*layout) string {
	return dialect{
		quote:      func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` },
		createView: "CREATE OR REPLACE VIEW",
		typeOf:     func(c column) string { return c.trino },
		files: func(table, columns, format, url string) string {
			return fmt.Sprintf("DROP TABLE IF EXISTS %s;\nCREATE TABLE %[1]s (%s) WITH (format = '%s', external_location = '%s');\n",
				table, columns, strings.ToUpper(format), strings.ReplaceAll(url, "'", "''"))
		},
	}.script(root, layouts)
}

func (d dialect) script(root string, layouts []*layout) string {
	script := viewsHeader + "\n" + d.files(progressView, "seq bigint", "json", root+"/"+path.Dir(progressFile))
	given := viewNames(layouts)
	for _, l := range layouts {
		script += "\n-- " + strconv.Quote(l.schema) + "." + strconv.Quote(l.name) + "\n" + d.views(root, given[l], l)
	}
	return script
}

func (d dialect) views(root, name string, l *layout) string {
	var declared, own []string
	for _, c := range l.columns {
		declared = append(declared, d.quote(c.name)+" "+d.typeOf(c))
		if !catalog.IsHistoryColumn(c.name) {
			own = append(own, d.quote(c.name))
		}
	}
	validTo, to := "_yoda_valid_to", "_yoda_to"
	if !l.storesEnds() {
		next := " OVER (PARTITION BY " + quoteAll(l.key, d.quote) + " ORDER BY _yoda_seq) AS "
		validTo, to = "lead(_yoda_valid_from)"+next+validTo, "lead(_yoda_from)"+next+to
	}
	files, versions := d.quote(name+filesSuffix), d.quote(name+historySuffix)
	all := append(own[:len(own):len(own)], "_yoda_valid_from", validTo, "_yoda_operation", "_yoda_from", to, "_yoda_seq")
	return d.files(files, strings.Join(declared, ", "), "parquet", root+"/"+l.dir) +
		fmt.Sprintf("%s %s AS\nSELECT %s\nFROM (SELECT f.*, row_number() OVER (PARTITION BY _yoda_seq ORDER BY %s) AS _yoda_copy FROM %s f\n"+
			"  WHERE _yoda_seq <= (SELECT max(seq) FROM yoda_progress)) v\nWHERE _yoda_copy = 1;\n",
			d.createView, versions, strings.Join(all, ", "), l.newestCopyFirst(), files) +
		fmt.Sprintf("%s %s AS\nSELECT %s FROM %s WHERE _yoda_to IS NULL AND _yoda_operation <> 'D';\n",
			d.createView, d.quote(name), selectList(own), versions)
}

// newestCopyFirst orders the copies of a version that two files hold for a moment.
func (l *layout) newestCopyFirst() string {
	if l.storesEnds() {
		return "_yoda_to NULLS LAST"
	}
	return "_yoda_seq"
}

// selectList lists a view's columns. Postgres allows a table without any, but the engines do not.
func selectList(columns []string) string {
	if len(columns) == 0 {
		return "_yoda_seq"
	}
	return strings.Join(columns, ", ")
}
