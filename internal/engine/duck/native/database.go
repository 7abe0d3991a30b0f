// Package native runs DuckDB in this process, through its C API.
package native

import (
	"fmt"
	"sync"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

// Engine implements driver.Engine.
type Engine struct{}

type database struct {
	handle capi.Database

	mu sync.Mutex
	// frees release what its functions hold.
	frees []func()
}

// Open implements driver.Engine.
func (Engine) Open(path string, settings map[string]string) (driver.Database, error) {
	var config capi.Config
	if capi.CreateConfig(&config) == capi.StateError {
		return nil, fmt.Errorf("configuring DuckDB: out of memory")
	}
	defer capi.DestroyConfig(&config)
	for name, value := range settings {
		if capi.SetConfig(config, name, value) == capi.StateError {
			return nil, fmt.Errorf("DuckDB refused %s = %q", name, value)
		}
	}
	db := &database{}
	var message string
	if capi.OpenExt(path, &db.handle, config, &message) == capi.StateError {
		return nil, &driver.Failure{Kind: capi.ErrorTypeInvalid, Message: message}
	}
	return db, nil
}

func (db *database) Connect() (driver.Session, error) {
	s, err := db.connect()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (db *database) connect() (*session, error) {
	s := &session{}
	if capi.Connect(db.handle, &s.handle) == capi.StateError {
		return nil, fmt.Errorf("could not connect to the mirror")
	}
	return s, nil
}

func (*database) Lost() <-chan struct{} { return nil }

func (db *database) Close() {
	capi.Close(&db.handle)
	for _, free := range db.frees {
		free()
	}
	db.frees = nil
}
