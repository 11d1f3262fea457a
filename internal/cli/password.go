package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"busway/internal/auth"
)

func newPasswordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "password",
		Short: "Make the hash of a password, for a bus file's users",
		Long: `Make the hash of a password, for a bus file's users.

At a terminal, it asks for the password twice. Otherwise it reads one line from standard input.`,
		Example: `  busway password
  printf '%s\n' "$PASSWORD" | busway password`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("it takes no argument, which other users of the machine could see; type or pipe the password in")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			password, err := readPassword(cmd)
			if err != nil {
				return err
			}
			hash, err := auth.Hash(password)
			if err != nil {
				return err
			}
			return writeText(cmd.OutOrStdout(), []byte(hash+"\n"))
		},
	}
}

func readPassword(cmd *cobra.Command) (string, error) {
	if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return askPassword(cmd, int(file.Fd()))
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(cmd.InOrStdin(), 4096), unicode.BOMOverride(transform.Nop)))
	password := strings.TrimRight(string(text), "\r\n")
	switch {
	case err != nil:
		return "", err
	case strings.ContainsAny(password, "\r\n\x00"):
		return "", errors.New("standard input must have one line of text")
	case password != strings.TrimSpace(password):
		return "", errors.New("the password starts or ends with a blank; remove that, or type it at a terminal")
	}
	return password, nil
}

func askPassword(cmd *cobra.Command, terminal int) (string, error) {
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Again: "} {
		cmd.PrintErr(prompt)
		text, err := term.ReadPassword(terminal)
		if cmd.PrintErrln(); err != nil {
			return "", fmt.Errorf("cannot read the password: %w", err)
		}
		typed[i] = string(text)
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], nil
}
