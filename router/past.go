package router

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/wire"
)

// namesInstant is the end of a database's name that asks for its past. Other names may have an @ too.
var namesInstant = regexp.MustCompile(`^(.+)@(\d{4}-\d\d-\d\d.*)$`)

// ConnectToPast turns a database name such as shop@2025-03-01T09:00Z into shop, with yoda.as_of set.
// Postgres itself refuses such a name, so a client's fallback host cannot answer with the present.
func ConnectToPast(startup *wire.Startup) {
	parts := namesInstant.FindStringSubmatch(startup.Database)
	if parts == nil {
		return
	}
	startup.Database = parts[1]
	others := slices.DeleteFunc(startup.Parameters, func(p wire.Parameter) bool { return p.Name == "database" || strings.EqualFold(p.Name, "yoda.as_of") })
	startup.Parameters = append(others, wire.Parameter{Name: "database", Value: parts[1]}, wire.Parameter{Name: "yoda.as_of", Value: parts[2]})
}
