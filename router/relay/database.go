package relay

import pg "github.com/pganalyze/pg_query_go/v6"

// Need is a statement's need to have a database to itself.
type Need struct {
	// Role runs it, on a connection to the database From.
	Database, Role, From string
}

// vacateFor has the proxy's own sessions leave a database that a statement drops, renames, moves or takes as a template.
func (s *session) vacateFor(node *pg.Node) {
	need := Need{Role: s.decode(s.state.user()), From: s.link.Database}
	switch rename, alter := node.GetRenameStmt(), node.GetAlterDatabaseStmt(); {
	case node.GetDropdbStmt() != nil:
		need.Database = node.GetDropdbStmt().Dbname
	case rename.GetRenameType() == pg.ObjectType_OBJECT_DATABASE:
		need.Database = rename.Subname
	case optionOf(alter.GetOptions(), "tablespace") != "":
		need.Database = alter.Dbname
	default:
		need.Database = optionOf(node.GetCreatedbStmt().GetOptions(), "template")
	}
	if need.Database != "" {
		s.afterAltering = append(s.afterAltering, s.Vacate(s.ctx, need))
	}
}

func optionOf(options []*pg.Node, name string) string {
	for _, option := range options {
		if option.GetDefElem().GetDefname() == name {
			return option.GetDefElem().GetArg().GetString_().GetSval()
		}
	}
	return ""
}
