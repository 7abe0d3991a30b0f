package liteschema

import (
	"context"
	"reflect"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Owners, grants and roles have rows of their own, which a file has only once they are used.
const (
	protectionKind, clusterKind, defaultsKind = "protection", "roles", "default privileges"

	clusterKey, defaultsKey = 1, 2
	// protectionKeys is added to an object's OID, which has 32 bits.
	protectionKeys = 1 << 32
)

type storedProtection struct {
	Object pgtypes.OID
	catalog.Protection
}

func saveRights(ctx context.Context, conn *sqlite.Conn, before, after *catalog.Catalog) error {
	for object, p := range after.Protections() {
		if before.Protections()[object] != p {
			if err := save(ctx, conn, protectionKeys+int64(object), protectionKind, storedProtection{object, *p}); err != nil {
				return err
			}
		}
	}
	for object := range before.Protections() {
		if after.Protections()[object] == nil {
			if err := conn.Run(ctx, deleteObject, sqlite.Int(protectionKeys+int64(object))); err != nil {
				return err
			}
		}
	}
	if !reflect.DeepEqual(before.DefaultACLs, after.DefaultACLs) {
		if err := save(ctx, conn, defaultsKey, defaultsKind, after.DefaultACLs); err != nil {
			return err
		}
	}
	if before.Cluster() == after.Cluster() {
		return nil
	}
	return save(ctx, conn, clusterKey, clusterKind, after.Cluster())
}
