// Package crashpoint names the steps of applying changes, so that the torture test can kill the process at each.
// Without the build tag crashpoints it does nothing.
package crashpoint

// Step is a moment between two things that a crash must not tear apart.
type Step string

// The steps.
const (
	Staged       Step = "staged"
	Superseded   Step = "superseded"
	Merged       Step = "merged"
	Committing   Step = "committing"
	Committed    Step = "committed"
	Acknowledged Step = "acknowledged"
)

// Steps lists them in the order in which they are reached.
var Steps = []Step{Staged, Superseded, Merged, Committing, Committed, Acknowledged}

// File, in the working directory, holds the name of the step at which to die. It is removed then.
const File = "crash-at"
