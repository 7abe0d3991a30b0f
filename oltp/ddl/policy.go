package ddl

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

var policyCommands = map[string]catalog.Command{
	"all": catalog.ForAll, "select": catalog.ForSelect, "insert": catalog.ForInsert, "update": catalog.ForUpdate, "delete": catalog.ForDelete,
}

// guarded is a table with a copy of its protection, for the caller to change and protect.
type guarded struct {
	catalog.Securable
	table *catalog.Relation
}

func (r *runner) openGuarded(name *pg.RangeVar) (guarded, error) {
	target, err := r.openAny(name)
	if err != nil {
		return guarded{}, err
	}
	object := r.cat.OfRelation(target.Relation)
	object.Protection = object.Clone()
	return guarded{object, target.Relation}, cmp.Or(object.CheckOwner(r.who.User), target.mustBe(pg.ObjectType_OBJECT_TABLE))
}

func (r *runner) openPolicy(table *pg.RangeVar, name string) (guarded, *catalog.Policy, error) {
	g, err := r.openGuarded(table)
	if err != nil {
		return g, nil, err
	} else if g.Policy(name) == nil {
		return g, nil, pgerr.New(codes.UndefinedObject, `policy "%s" for table "%s" does not exist`, name, g.Name)
	}
	return g, g.Policy(name), nil
}

func (g guarded) checkName(name string) error {
	if g.Policy(name) != nil {
		return pgerr.New(codes.DuplicateObject, `policy "%s" for table "%s" already exists`, name, g.Name)
	}
	return nil
}

func (r *runner) putPolicies(g guarded) {
	slices.SortFunc(g.Policies, func(a, b *catalog.Policy) int { return cmp.Compare(a.Name, b.Name) })
	r.protect(g.Securable)
}

func (r *runner) createPolicy(stmt *pg.CreatePolicyStmt) error {
	g, err := r.openGuarded(stmt.Table)
	if err != nil {
		return err
	}
	policy := &catalog.Policy{OID: r.newOID(), Name: stmt.PolicyName, Restrictive: !stmt.Permissive, Command: policyCommands[stmt.CmdName]}
	if err := cmp.Or(r.definePolicy(&g, policy, stmt.Roles, stmt.Qual, stmt.WithCheck), g.checkName(policy.Name)); err != nil {
		return err
	}
	g.Policies = append(g.Policies, policy)
	r.putPolicies(g)
	return nil
}

func (r *runner) alterPolicy(stmt *pg.AlterPolicyStmt) error {
	g, policy, err := r.openPolicy(stmt.Table, stmt.PolicyName)
	if err == nil {
		err = r.definePolicy(&g, policy, stmt.Roles, stmt.Qual, stmt.WithCheck)
	}
	if err == nil {
		r.putPolicies(g)
	}
	return err
}

func (r *runner) renamePolicy(stmt *pg.RenameStmt) error {
	g, policy, err := r.openPolicy(stmt.Relation, stmt.Subname)
	if err == nil {
		err = g.checkName(stmt.Newname)
	}
	if err == nil {
		policy.Name = stmt.Newname
		r.putPolicies(g)
	}
	return err
}

// policyNamed is openPolicy for the name in a DROP or COMMENT.
func (r *runner) policyNamed(name []string) (guarded, *catalog.Policy, error) {
	return r.openPolicy(rangeVar(name[:len(name)-1]), name[len(name)-1])
}

func (r *runner) commentOnPolicy(name []string, comment string) error {
	g, policy, err := r.policyNamed(name)
	if err == nil {
		policy.Comment = comment
		r.putPolicies(g)
	}
	return err
}

// definePolicy sets those parts that are given.
func (r *runner) definePolicy(g *guarded, policy *catalog.Policy, roles []*pg.Node, using, check *pg.Node) (err error) {
	switch {
	case check != nil && (policy.Command == catalog.ForSelect || policy.Command == catalog.ForDelete):
		return pgerr.New(codes.Syntax, "WITH CHECK cannot be applied to SELECT or DELETE")
	case using != nil && policy.Command == catalog.ForInsert:
		return pgerr.New(codes.Syntax, "only WITH CHECK expression allowed for INSERT")
	case len(roles) > 0:
		policy.Roles, err = r.policyRoles(g, roles, policy.Restrictive)
	}
	if using != nil && err == nil {
		policy.Using, err = r.policyCondition(g.table, using)
	}
	if check != nil && err == nil {
		policy.Check, err = r.policyCondition(g.table, check)
	}
	return err
}

// policyRoles never lets a name that is taken on trust widen what a later role of that name will see.
func (r *runner) policyRoles(g *guarded, nodes []*pg.Node, restrictive bool) (roles []pgtypes.OID, err error) {
	for _, node := range nodes {
		switch role, err := r.grantee(node.GetRoleSpec()); {
		case r.trusted(err):
			if g.Skip([]string{node.GetRoleSpec().Rolename}); restrictive {
				r.warn(codes.UndefinedObject, "the restrictive policy applies to PUBLIC instead")
				return []pgtypes.OID{catalog.PublicRole}, nil
			}
		case err != nil:
			return nil, err
		case role == catalog.PublicRole:
			if len(nodes) > 1 {
				r.warn(codes.InvalidParameterValue, "ignoring specified roles other than PUBLIC")
			}
			return []pgtypes.OID{role}, nil
		case r.isBareLogin(node.GetRoleSpec().Rolename) && node.GetRoleSpec().Rolename != r.who.OwnerAlias:
			return nil, cannotRestrict("a policy", node.GetRoleSpec().Rolename)
		default:
			roles = append(roles, role)
		}
	}
	if roles == nil {
		roles = []pgtypes.OID{catalog.OwnerRole}
	}
	return roles, nil
}

// policyCondition spells one as the catalog stores it.
func (r *runner) policyCondition(table *catalog.Relation, node *pg.Node) (string, error) {
	if len(r.stmt.Periods) > 0 {
		return "", errPolicyOnPast
	}
	binder := r.binder()
	binder.AsOf = pgtypes.Null
	condition, columns, err := binder.TableExpr(node, table, pgtypes.Bool, bind.Policy)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(plan.Scans(&plan.Select{Where: condition}), func(scan *plan.Scan) bool { return scan.Period != nil }) {
		return "", errPolicyOnPast
	}
	text, err := r.printer().Policy(deparse.TableExpr{Expr: condition, Table: table, Columns: columns})
	if err == nil {
		_, err = deparse.BindPolicy(r.cat, text, table)
	}
	if err != nil {
		return "", pgerr.Unsupported("this policy's condition").WithDetail("Its stored form cannot be read back: %v.", err)
	}
	return text, nil
}

var errPolicyOnPast = pgerr.Unsupported("a policy that reads history")

// switchRowSecurity runs ENABLE, DISABLE, FORCE and NO FORCE.
func (r *runner) switchRowSecurity(table *catalog.Relation, how pg.AlterTableType) error {
	object := r.cat.OfRelation(table)
	switch how {
	case pg.AlterTableType_AT_EnableRowSecurity, pg.AlterTableType_AT_DisableRowSecurity:
		object.RowSecurity = how == pg.AlterTableType_AT_EnableRowSecurity
	default:
		object.Forced = how == pg.AlterTableType_AT_ForceRowSecurity
	}
	switch name := r.otherBareLogin(); {
	case how != pg.AlterTableType_AT_EnableRowSecurity:
	case name != "":
		return cannotRestrict("row-level security", name)
	case r.takesAnyRole():
		r.result.Notices = append(r.result.Notices, pgerr.Warning(codes.Warning, "row-level security restricts nobody yet").
			WithDetail("A client whose name is no role's is a superuser.").WithHint("Give the application a role, with CREATE ROLE ... LOGIN."))
	}
	r.protect(object)
	return nil
}
