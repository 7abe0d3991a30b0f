package sessionfn

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register("pg_notify(text,text)", func(_ *pgfunc.Call, s Session, args []value) (value, error) {
		return void, s.Notifications().Notify(args[0].Text(), args[1].Text())
	})
	register("pg_notification_queue_usage()", func(_ *pgfunc.Call, s Session, _ []value) (value, error) {
		return pgtypes.FloatValue(s.Notifications().Usage()), nil
	})
	pgfunc.RegisterSessionSet("pg_listening_channels()", func(call *pgfunc.Call, _ []value) (pgtypes.Rows, error) {
		s, is := call.Session.(Session)
		if !is {
			return nil, pgerr.Unsupported("pg_listening_channels() in this place")
		}
		var rows [][]value
		for _, channel := range s.Notifications().Channels() {
			rows = append(rows, []value{pgtypes.TextValue(channel)})
		}
		return pgtypes.RowsOf(rows...), nil
	})
}
