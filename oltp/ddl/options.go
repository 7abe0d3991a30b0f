package ddl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// The storage parameters that Postgres knows. They tune what SQLite does not have, so they are only recorded.
var (
	tableOptions = strings.Fields(`fillfactor toast_tuple_target parallel_workers user_catalog_table vacuum_index_cleanup
		vacuum_truncate log_autovacuum_min_duration autovacuum_enabled autovacuum_vacuum_threshold
		autovacuum_vacuum_scale_factor autovacuum_vacuum_insert_threshold autovacuum_vacuum_insert_scale_factor
		autovacuum_analyze_threshold autovacuum_analyze_scale_factor autovacuum_vacuum_cost_delay autovacuum_vacuum_cost_limit
		autovacuum_freeze_min_age autovacuum_freeze_max_age autovacuum_freeze_table_age autovacuum_multixact_freeze_min_age
		autovacuum_multixact_freeze_max_age autovacuum_multixact_freeze_table_age`)
	indexOptions = strings.Fields("fillfactor deduplicate_items buffering fastupdate gin_pending_list_limit pages_per_range autosummarize")
	viewOptions  = strings.Fields("security_barrier security_invoker check_option")
)

var booleanOptions = strings.Fields(`security_barrier security_invoker user_catalog_table vacuum_truncate autovacuum_enabled
	deduplicate_items fastupdate autosummarize`)

// optionText is an option's value as it was written.
func optionText(option *pg.DefElem) string {
	switch arg := option.Arg.GetNode().(type) {
	case *pg.Node_Integer:
		return strconv.Itoa(int(arg.Integer.Ival))
	case *pg.Node_Float:
		return arg.Float.Fval
	case *pg.Node_Boolean:
		return strconv.FormatBool(arg.Boolean.Boolval)
	case *pg.Node_String_:
		return arg.String_.Sval
	case *pg.Node_TypeName:
		return strings.Join(parse.Names(arg.TypeName.Names), ".")
	}
	return "true"
}

// setOptions returns a list of name=value with the given options added or replaced.
func setOptions(options []string, nodes []*pg.Node, known []string) ([]string, error) {
	options = resetOptions(options, nodes)
	for _, node := range nodes {
		option := node.GetDefElem()
		value := optionText(option)
		switch {
		case option.Defname == "oids" && slices.Contains([]string{"false", "off", "0"}, strings.ToLower(value)):
			continue
		case option.Defname == "oids":
			return nil, pgerr.New(codes.FeatureNotSupported, "tables declared WITH OIDS are not supported")
		case !slices.Contains(known, option.Defname):
			return nil, pgerr.New(codes.InvalidParameterValue, `unrecognized parameter "%s"`, option.Defname)
		case option.Defname == "check_option" && !slices.Contains([]string{"local", "cascaded"}, strings.ToLower(value)):
			return nil, pgerr.New(codes.InvalidParameterValue, `invalid value for enum option "check_option": %s`, value).
				WithDetail(`Valid values are "local" and "cascaded".`)
		case slices.Contains(booleanOptions, option.Defname):
			if _, valid := pgtypes.ParseBool(value); !valid {
				return nil, pgerr.New(codes.InvalidParameterValue, `invalid value for boolean option "%s": %s`, option.Defname, value)
			}
		case option.Defname == "fillfactor":
			if err := checkFillFactor(value); err != nil {
				return nil, err
			}
		}
		if option.Defnamespace == "" {
			options = append(options, option.Defname+"="+value)
		}
	}
	return options, nil
}

func checkFillFactor(value string) error {
	percent, err := strconv.ParseFloat(value, 64)
	switch {
	case err != nil:
		return pgerr.New(codes.InvalidParameterValue, `invalid value for integer option "fillfactor": %s`, value)
	case percent < 10 || percent > 100:
		return pgerr.New(codes.InvalidParameterValue, `value %s out of bounds for option "fillfactor"`, value).
			WithDetail(`Valid values are between "10" and "100".`)
	}
	return nil
}

// resetOptions returns a list of name=value without the given options.
func resetOptions(options []string, nodes []*pg.Node) []string {
	return slices.DeleteFunc(slices.Clone(options), func(option string) bool {
		return slices.ContainsFunc(nodes, func(node *pg.Node) bool {
			return node.GetDefElem().Defnamespace == "" && strings.HasPrefix(option, node.GetDefElem().Defname+"=")
		})
	})
}
