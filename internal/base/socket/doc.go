// Package socket makes round trips on TCP connections cheaper.
package socket
