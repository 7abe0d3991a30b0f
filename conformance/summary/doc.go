// Package summary holds the black-box tests of summaries, in every mode.
package summary
