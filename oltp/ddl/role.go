package ddl

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/wire/login"
)

// self is the current user's definition. That of a role which has been dropped allows nothing.
func (r *runner) self() *catalog.Account {
	return cmp.Or(r.who.Account(r.who.User.OID), &catalog.Account{})
}

func (r *runner) managesRoles() bool { return r.self().Superuser || r.self().CreateRole }

func reservedRole(name string) *pgerr.Error {
	return pgerr.New(codes.ReservedName, `role name "%s" is reserved`, name)
}

func (r *runner) checkRoleName(name string) error {
	switch _, err := r.who.Find(name); {
	case strings.HasPrefix(name, "pg_"):
		return reservedRole(name).WithDetail(`Role names starting with "pg_" are reserved.`)
	case err == nil:
		return pgerr.New(codes.DuplicateObject, `role "%s" already exists`, name)
	case r.isBareLogin(name) && !r.self().Superuser:
		return denied(`must be superuser to give the user "%s" a role`, name)
	}
	return nil
}

func (r *runner) putAccount(account catalog.Account) {
	r.editCluster(func(c *catalog.Cluster) {
		if at := slices.IndexFunc(c.Accounts, func(a catalog.Account) bool { return a.OID == account.OID }); at >= 0 {
			c.Accounts[at] = account
		} else {
			c.Accounts, c.Created = append(c.Accounts, account), c.Created+1
		}
	})
}

// roleOptions are those of CREATE or ALTER ROLE, by name.
type roleOptions map[string]*pg.Node

func readRoleOptions(nodes []*pg.Node) (roleOptions, error) {
	options := roleOptions{}
	for _, node := range nodes {
		option := node.GetDefElem()
		if _, repeated := options[option.Defname]; repeated {
			return nil, pgerr.New(codes.Syntax, "conflicting or redundant options").At(option.Location)
		}
		options[option.Defname] = option.Arg
	}
	return options, nil
}

func (o roleOptions) has(name string) bool {
	_, given := o[name]
	return given
}

func (r *runner) applyRoleOptions(a *catalog.Account, options roleOptions) error {
	for name, attribute := range map[string]*bool{
		"superuser": &a.Superuser, "inherit": &a.Inherit, "createrole": &a.CreateRole, "createdb": &a.CreateDB, "canlogin": &a.Login,
		"isreplication": &a.Replication, "bypassrls": &a.Bypasses,
	} {
		if options.has(name) {
			*attribute = options[name].GetBoolean().GetBoolval()
		}
	}
	if options.has("connectionlimit") {
		if a.ConnectionLimit = options["connectionlimit"].GetInteger().GetIval(); a.ConnectionLimit < -1 {
			return pgerr.New(codes.InvalidParameterValue, "invalid connection limit: %d", a.ConnectionLimit)
		}
	}
	if options.has("validUntil") {
		until, err := pgtypes.Parse(r.frame.Env, pgtypes.TimestampTZ, options["validUntil"].GetString_().GetSval())
		if a.ValidUntil = new(until.Int()); err != nil {
			return err
		}
	}
	if !options.has("password") {
		return nil
	}
	return r.setPassword(a, options["password"].GetString_())
}

var md5Password = regexp.MustCompile(`^md5[0-9a-f]{32}$`)

func (r *runner) setPassword(a *catalog.Account, given *pg.String) error {
	password := given.GetSval()
	verifier, err := login.ParseVerifier(password)
	switch {
	case password == "":
		if a.Verifier = ""; given != nil {
			r.notice(codes.SuccessfulCompletion, "empty string is not a valid password, clearing password")
		}
		return nil
	case md5Password.MatchString(password):
		return pgerr.Unsupported("an MD5 password").WithHint("Give the password itself, or its SCRAM-SHA-256 verifier.")
	case err != nil:
		verifier, err = login.NewVerifier(password)
	}
	if a.Verifier = verifier.String(); slices.Contains(r.tx.Logins(), a.Name) {
		r.warn(codes.Warning, `user "%s" goes on logging in by the verifier under [[users]]`, a.Name)
	}
	return err
}

func (r *runner) createRole(stmt *pg.CreateRoleStmt) error {
	options, err := readRoleOptions(stmt.Options)
	if err != nil {
		return err
	}
	a := catalog.Account{
		OID: catalog.FirstUserOID + r.who.Created, Name: stmt.Role, Inherit: true, Login: stmt.StmtType == pg.RoleStmtType_ROLESTMT_USER, ConnectionLimit: -1,
	}
	switch err := r.applyRoleOptions(&a, options); {
	case err != nil:
		return err
	case (a.Superuser || a.Replication || a.Bypasses) && !r.self().Superuser:
		return denied("must be superuser to create superusers, replication users or bypassrls users")
	case !r.managesRoles():
		return denied("permission denied to create role")
	}
	if err := r.checkRoleName(a.Name); err != nil {
		return err
	}
	r.putAccount(a)
	above, err := r.roles(options["addroleto"].GetList().GetItems())
	for i := 0; err == nil && i < len(above); i++ {
		err = r.changeMembers(above[i], []pgtypes.OID{a.OID}, membershipChange{add: true})
	}
	for _, list := range []string{"adminmembers", "rolemembers"} {
		if err == nil {
			err = r.changeMembersNamed(a.OID, options[list].GetList().GetItems(), membershipChange{add: true, admin: list == "adminmembers"})
		}
	}
	return err
}

// openRole returns a copy of a role's definition.
func (r *runner) openRole(spec *pg.RoleSpec) (catalog.Account, error) {
	oid, err := r.role(spec)
	if err != nil {
		return catalog.Account{}, err
	} else if strings.HasPrefix(spec.Rolename, "pg_") {
		return catalog.Account{}, reservedRole(spec.Rolename).WithDetail("Cannot alter reserved roles.")
	} else if r.who.Account(oid) == nil {
		return catalog.Account{}, pgerr.New(codes.UndefinedObject, "role %d was concurrently dropped", oid)
	}
	return *r.who.Account(oid), nil
}

func namedRole(name string) *pg.RoleSpec {
	return &pg.RoleSpec{Roletype: pg.RoleSpecType_ROLESPEC_CSTRING, Rolename: name}
}

func (r *runner) alterRole(stmt *pg.AlterRoleStmt) error {
	options, err := readRoleOptions(stmt.Options)
	if err != nil {
		return err
	}
	old, err := r.openRole(stmt.Role)
	switch superuser := r.self().Superuser; {
	case err != nil:
		return err
	case !superuser && (old.Superuser || old.Replication || options.has("superuser") || options.has("isreplication") || options.has("bypassrls")):
		return denied("must be superuser to alter superuser or replication roles, or to change the superuser, replication or bypassrls attribute")
	case options.has("rolemembers"):
		return r.changeMembersNamed(old.OID, options["rolemembers"].GetList().GetItems(), membershipChange{add: stmt.Action > 0})
	case !r.managesRoles() && (old.OID != r.who.User.OID || len(options) != 1 || !options.has("password")):
		return denied("permission denied")
	}
	a := old
	if err := r.applyRoleOptions(&a, options); err != nil || a == old {
		return err
	} else if a.OID == catalog.OwnerRole {
		return errOwnerIsFixed
	}
	r.putAccount(a)
	return nil
}

var errOwnerIsFixed = pgerr.Unsupported("changing the role of the server's owner").WithHint("It gets a password as a login under [[users]].")

// checkRemoval fails unless a role's name may go out of use.
func (r *runner) checkRemoval(a catalog.Account, verb string) error {
	switch {
	case !r.managesRoles():
		return denied("permission denied to %s role", verb)
	case a.OID == r.who.User.OID || a.OID == r.who.SessionUser:
		if verb == "rename" {
			return pgerr.New(codes.FeatureNotSupported, "current user cannot be renamed")
		}
		return pgerr.New(codes.ObjectInUse, "current user cannot be dropped")
	case a.Superuser && !r.self().Superuser:
		return denied("must be superuser to %s superusers", verb)
	case a.OID < catalog.FirstUserOID:
		return pgerr.New(codes.DependentObjectsStillExist, "cannot %s role %s because it is required by the database system", verb, a.Name)
	case slices.Contains(r.tx.Logins(), a.Name):
		return pgerr.New(codes.ObjectInUse, `cannot %s role "%s", which is a login under [[users]]`, verb, a.Name).
			WithDetail("Without a role it would have the owner's rights.").WithHint("Remove the login first.")
	}
	return nil
}

func (r *runner) renameRole(old, name string) error {
	a, err := r.openRole(namedRole(old))
	if err != nil {
		return err
	}
	if err := cmp.Or(r.checkRemoval(a, "rename"), r.checkRoleName(name)); err != nil {
		return err
	}
	r.editCluster(func(c *catalog.Cluster) { c.Retire(a.Name) })
	a.Name = name
	r.putAccount(a)
	return nil
}

func (r *runner) commentOnRole(name, comment string) error {
	a, err := r.openRole(namedRole(name))
	switch {
	case err != nil:
		return err
	case !r.managesRoles() || a.Superuser && !r.self().Superuser:
		return denied("must have CREATEROLE privilege")
	case a.OID == catalog.OwnerRole:
		return errOwnerIsFixed
	}
	a.Comment = comment
	r.putAccount(a)
	return nil
}

func (r *runner) dropRoles(stmt *pg.DropRoleStmt) error {
	if !r.managesRoles() {
		return denied("permission denied to drop role")
	}
	for _, node := range stmt.Roles {
		if node.GetRoleSpec().Roletype != pg.RoleSpecType_ROLESPEC_CSTRING {
			return pgerr.New(codes.InvalidParameterValue, "cannot use special role specifier in DROP ROLE")
		}
		oid, err := r.who.Find(node.GetRoleSpec().Rolename)
		if err == nil {
			err = r.dropRole(*r.who.Account(oid))
		}
		if err := r.skipIf(stmt.MissingOk && err != nil, err); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) dropRole(a catalog.Account) error {
	if err := r.checkRemoval(a, "drop"); err != nil {
		return err
	}
	if uses := r.usesOfRole(a.OID); len(uses) > 0 {
		return pgerr.New(codes.DependentObjectsStillExist, `role "%s" cannot be dropped because some objects depend on it`, a.Name).
			WithDetail("%s", strings.Join(uses, "\n"))
	}
	r.editCluster(func(c *catalog.Cluster) {
		c.Accounts = slices.DeleteFunc(c.Accounts, func(other catalog.Account) bool { return other.OID == a.OID })
		c.Memberships = slices.DeleteFunc(c.Memberships, func(m catalog.Membership) bool { return m.Role == a.OID || m.Member == a.OID })
		c.Presets = slices.DeleteFunc(c.Presets, func(p catalog.Presets) bool { return p.Role == a.OID })
		c.Retire(a.Name)
	})
	return nil
}

// usesOfRole describes what a role owns or is named by, in all databases.
func (r *runner) usesOfRole(role pgtypes.OID) []string {
	uses := usesIn(r.cat, role)
	for _, key := range slices.Sorted(maps.Keys(r.who.Databases)) {
		database := r.who.OfDatabase(key)
		if key == r.who.DatabaseKey {
			database.Name = r.base.Database
		}
		uses = append(uses, usesBy(database, role)...)
	}
	if server, is := r.frame.Session.(Server); is {
		for name, other := range server.OtherCatalogs() {
			if count := len(usesIn(other, role)); count > 0 {
				uses = append(uses, fmt.Sprintf("%d objects in database %s", count, name))
			}
		}
	}
	return uses
}

func usesIn(c *catalog.Catalog, role pgtypes.OID) (uses []string) {
	for _, object := range c.Securables() {
		uses = append(uses, usesBy(object, role)...)
	}
	for _, d := range c.DefaultACLs {
		if d.Role == role || d.ACL.Mentions(role) {
			uses = append(uses, "default privileges on new objects")
		}
	}
	return uses
}

func usesBy(object catalog.Securable, role pgtypes.OID) (uses []string) {
	name := object.Noun + " " + object.Name
	if object.Owner == role {
		uses = append(uses, "owner of "+name)
	} else if slices.Concat(append(slices.Collect(maps.Values(object.Columns)), object.ACL)...).Mentions(role) {
		uses = append(uses, "privileges for "+name)
	}
	for _, policy := range object.Policies {
		if slices.Contains(policy.Roles, role) {
			uses = append(uses, fmt.Sprintf("target of policy %s on %s", policy.Name, name))
		}
	}
	return uses
}
