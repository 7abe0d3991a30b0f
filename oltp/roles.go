package oltp

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

// PutCluster stores the server's roles with the transaction.
func (s *Session) PutCluster(ctx context.Context, cluster *catalog.Cluster) error {
	if err := s.Lock(ctx); err != nil {
		return err
	}
	return s.change(func() error {
		before := s.Catalog()
		after := before.Clone()
		after.PutCluster(cluster)
		d := &definition{session: s, tx: s.tx, ctx: ctx}
		d.SetCatalog(after)
		return liteschema.Save(ctx, d.Conn(), before, after)
	})
}

// Logins names the configured users. If there are none, any name can connect.
func (s *Store) Logins() []string {
	if s.logins == nil {
		return nil
	}
	return s.logins()
}
