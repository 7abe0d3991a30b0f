package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/yoda-proxy/yoda/internal/server/instance"
	"github.com/yoda-proxy/yoda/wire/login"
)

func verifierCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verifier",
		Short: "Read a password from standard input, and print its verifier for [[users]]",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			password, err := readPassword()
			if err != nil {
				return err
			} else if password == "" {
				return errors.New("the password is empty")
			}
			verifier, err := login.NewVerifier(password)
			if err == nil {
				_, err = fmt.Fprintln(verb.OutOrStdout(), verifier)
			}
			return err
		},
	}
}

func readPassword() (string, error) {
	if terminal := int(os.Stdin.Fd()); term.IsTerminal(terminal) {
		fmt.Fprint(os.Stderr, "Password: ")
		defer fmt.Fprintln(os.Stderr)
		password, err := term.ReadPassword(terminal)
		return string(password), err
	}
	line, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.TrimRight(line, "\r\n"), err
}

// reloadOnHangup reads the configuration again at each SIGHUP, until ctx ends.
func (c *commonFlags) reloadOnHangup(ctx context.Context, hangups <-chan os.Signal, in *instance.Instance, logger *slog.Logger) {
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
			}
			settings, err := c.load()
			if err == nil {
				err = in.Reload(settings)
			}
			if err != nil {
				logger.Error("the configuration was not reloaded", "error", err)
			} else {
				logger.Info("reloaded users, roles, shadow and the certificate")
			}
		}
	}()
}
