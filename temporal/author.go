package temporal

// Author is who made a transaction. What is not known is empty.
type Author struct {
	Role, Application string
	// Address is the client's IP address.
	Address string
	// Context is the value of yoda.context, as the text of a jsonb.
	Context string
}

// Amend takes in a later look at the same transaction. It stays the first role's, but the last context that was set counts.
func (a *Author) Amend(later Author) {
	if a.Role == "" {
		*a = later
	} else if later.Context != "" {
		a.Context = later.Context
	}
}
