package pglogical

import (
	"context"

	"github.com/jackc/pglogrepl"

	"github.com/yoda-proxy/yoda/internal/pg/charset"
)

// Leaf returns the partition that the last row event was to, if it was published through its table and the source has
// just described it. It is zero otherwise.
func (s *Stream) Leaf() uint32 { return s.leaf }

// note keeps what a message says of relations, and reports whether that is all there is to it.
func (s *Stream) note(message pglogrepl.Message) (consumed bool) {
	switch m := message.(type) {
	case *pglogrepl.RelationMessage:
		for i := 0; s.charset != nil && i < len(m.Columns); i++ {
			m.Columns[i].Name = string(s.convert([]byte(m.Columns[i].Name)))
		}
		s.relations[m.RelationID], s.described = m, append(s.described, m.RelationID)
		return true
	case *pglogrepl.LogicalDecodingMessage:
		if s.charset != nil && m.Prefix == authorPrefix {
			m.Content = s.convert(m.Content)
		}
	case *pglogrepl.TruncateMessage:
		s.described = nil
	}
	if event, relation, isRow := EventOf(message); isRow {
		if s.leaf = 0; len(s.described) == 2 && s.described[0] == relation {
			s.leaf = s.described[1]
		}
		if s.described = nil; s.charset != nil {
			s.convertEvent(event)
		}
	}
	return false
}

// takeRawText has the source send text as it is stored, where that can be converted here. A character that has no
// counterpart then stops only its own table.
func (s *Stream) takeRawText(ctx context.Context) error {
	set, _ := charset.Find(s.conn.ParameterStatus("server_encoding"))
	if set == nil || set == charset.UTF8 {
		return nil
	}
	s.charset = set
	return s.conn.Run(ctx, "SET client_encoding = SQL_ASCII")
}

// convert leaves what it cannot convert as text that is not UTF-8.
func (s *Stream) convert(text []byte) []byte {
	converted, err := s.charset.Decode(text)
	if err != nil {
		return []byte{0xff}
	}
	return converted
}

func (s *Stream) convertEvent(event Event) {
	for _, tuple := range []*pglogrepl.TupleData{event.Old, event.New} {
		if tuple != nil {
			for _, value := range tuple.Columns {
				value.Data = s.convert(value.Data)
			}
		}
	}
}
