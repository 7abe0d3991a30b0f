// Package notify is LISTEN and NOTIFY: it passes committed transactions' messages to the connections that listen.
package notify

import (
	"slices"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	maxPayload = 8000
	// maxBacklog bounds the bytes that wait for one listener, and those that one transaction sends. Each message costs overhead more.
	maxBacklog = 64 << 20
	overhead   = 48
)

var errFull = pgerr.New(codes.ProgramLimitExceeded, "too many notifications in the NOTIFY queue")

// Message is one notification.
type Message struct {
	Sender           uint32
	Channel, Payload string
}

func (m Message) size() int { return len(m.Channel) + len(m.Payload) + overhead }

// Hub joins a server's connections. The zero Hub is ready.
type Hub struct {
	mu        sync.Mutex
	listeners map[string][]*Client
	// last is closed when the latest transaction to have begun its commit has delivered.
	last chan struct{}
}

// Client is one connection. Only Take and Arrived may be used by another goroutine than the connection's.
type Client struct {
	hub     *Hub
	id      uint32
	arrived chan struct{}
	// channels are those that it listens on.
	channels []string

	// changes and sent wait for the commit. known has the same messages as sent.
	changes   []change
	sent      []Message
	known     map[Message]bool
	sentBytes int

	// backlog and its bytes are under the hub's mutex.
	backlog []Message
	bytes   int
}

// change is a LISTEN or an UNLISTEN, which without a channel is of all.
type change struct {
	listen  bool
	channel string
}

// NewClient returns the client of the connection with that process ID.
func (h *Hub) NewClient(processID uint32) *Client {
	return &Client{hub: h, id: processID, arrived: make(chan struct{}, 1)}
}

// Listen takes effect at the commit.
func (c *Client) Listen(channel string) { c.changes = append(c.changes, change{true, channel}) }

// Unlisten takes effect at the commit. The empty channel stands for all.
func (c *Client) Unlisten(channel string) {
	if len(c.channels)+len(c.changes) > 0 {
		c.changes = append(c.changes, change{false, channel})
	}
}

// Channels lists those that it listens on.
func (c *Client) Channels() []string { return c.channels }

// Notify sends a message at the commit, unless the transaction has the same one already.
func (c *Client) Notify(channel, payload string) error {
	message := Message{c.id, channel, payload}
	switch {
	case channel == "":
		return pgerr.New(codes.InvalidParameterValue, "channel name cannot be empty")
	case len(channel) > pgtypes.MaxNameLength:
		return pgerr.New(codes.InvalidParameterValue, "channel name too long")
	case len(payload) >= maxPayload:
		return pgerr.New(codes.InvalidParameterValue, "payload string too long")
	case c.known[message]:
		return nil
	case c.sentBytes+message.size() > maxBacklog:
		return errFull.WithDetail("One transaction can send %d MB.", maxBacklog>>20)
	case c.known == nil:
		c.known = map[Message]bool{}
	}
	c.sent, c.known[message], c.sentBytes = append(c.sent, message), true, c.sentBytes+message.size()
	return nil
}

// Mark is the state of a transaction at a savepoint. The zero Mark is its start.
type Mark struct{ changes, sent int }

// Mark notes the present state.
func (c *Client) Mark() Mark { return Mark{len(c.changes), len(c.sent)} }

// Restore undoes all since a mark.
func (c *Client) Restore(mark Mark) {
	if mark == (Mark{}) {
		c.changes, c.sent, c.known, c.sentBytes = nil, nil, nil, 0
		return
	}
	for _, message := range c.sent[mark.sent:] {
		delete(c.known, message)
		c.sentBytes -= message.size()
	}
	c.changes, c.sent = c.changes[:mark.changes], c.sent[:mark.sent]
}

// Commit runs the transaction's commit, and delivers its messages if that succeeds. Deliveries keep the order of the calls,
// which for transactions that hold the write lock is that of their commits, although those overlap while they flush.
func (c *Client) Commit(commit func() error) error {
	if c.Mark() == (Mark{}) {
		return commit()
	}
	previous, own, err := c.takeTurn()
	if err != nil {
		return err
	}
	defer close(own)
	if err = commit(); previous != nil {
		<-previous
	}
	if err == nil {
		c.deliver()
	}
	return err
}

func (c *Client) takeTurn() (previous, own chan struct{}, err error) {
	h := c.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, message := range c.sent {
		for _, listener := range h.listeners[message.Channel] {
			if listener.bytes >= maxBacklog && listener != c {
				return nil, nil, errFull.WithDetail("The server process with PID %d has not taken those that it was sent.", listener.id)
			}
		}
	}
	previous, h.last = h.last, make(chan struct{})
	return previous, h.last, nil
}

func (c *Client) deliver() {
	h := c.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, change := range c.changes {
		c.apply(change)
	}
	for _, message := range c.sent {
		for _, listener := range h.listeners[message.Channel] {
			listener.backlog, listener.bytes = append(listener.backlog, message), listener.bytes+message.size()
			select {
			case listener.arrived <- struct{}{}:
			default:
			}
		}
	}
	c.Restore(Mark{})
}

func (c *Client) apply(change change) {
	h := c.hub
	if change.listen {
		if h.listeners == nil {
			h.listeners = map[string][]*Client{}
		}
		if !slices.Contains(c.channels, change.channel) {
			c.channels, h.listeners[change.channel] = append(c.channels, change.channel), append(h.listeners[change.channel], c)
		}
		return
	}
	c.channels = slices.DeleteFunc(c.channels, func(channel string) bool {
		if change.channel != "" && change.channel != channel {
			return false
		}
		if h.listeners[channel] = slices.DeleteFunc(h.listeners[channel], func(other *Client) bool { return other == c }); len(h.listeners[channel]) == 0 {
			delete(h.listeners, channel)
		}
		return true
	})
	c.backlog = slices.DeleteFunc(c.backlog, func(message Message) bool { return !slices.Contains(c.channels, message.Channel) })
	c.bytes = 0
	for _, message := range c.backlog {
		c.bytes += message.size()
	}
}

// Arrived signals that Take may have something.
func (c *Client) Arrived() <-chan struct{} { return c.arrived }

// Take returns the messages that have come, in order.
func (c *Client) Take() (messages []Message) {
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	messages, c.backlog, c.bytes = c.backlog, nil, 0
	return messages
}

// Usage is the part of its bound that the longest backlog takes.
func (c *Client) Usage() (fraction float64) {
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	for _, listeners := range c.hub.listeners {
		for _, listener := range listeners {
			fraction = max(fraction, float64(listener.bytes)/maxBacklog)
		}
	}
	return min(fraction, 1)
}

// Close stops all listening.
func (c *Client) Close() {
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	c.apply(change{})
}
