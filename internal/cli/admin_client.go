package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/user"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"busway/internal/admin/api"
)

const (
	defaultAdmin = "http://127.0.0.1:8672"
	adminTimeout = 2 * time.Minute
)

// An adminClient is the flags that every command of the admin API has.
type adminClient struct {
	url    string
	asJSON bool
	// patient is for a call that takes as long as it has data to copy.
	patient bool

	flags *pflag.FlagSet
	http  *http.Client // made at the first request
}

func (c *adminClient) addFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&c.url, "admin", defaultAdmin, "`URL` of an engine's admin address, as http[s]://[user:password@]host:port")
	c.flags = cmd.PersistentFlags()
	addTLSFlags(cmd)
	cmd.PersistentFlags().BoolVar(&c.asJSON, "json", false, "print the engine's answer as JSON")
}

// show makes a request and prints the answer: as JSON, or as format has it.
func show[T any](cmd *cobra.Command, c *adminClient, path string, body any, format func(T) []byte) (answer T, err error) {
	text, err := c.request(cmd.Context(), path, body, &answer)
	if err != nil {
		return answer, err
	}
	if c.asJSON {
		return answer, printJSON(cmd, json.RawMessage(text))
	}
	return answer, writeText(cmd.OutOrStdout(), format(answer))
}

// act posts an action, and prints what it has done.
func (c *adminClient) act(cmd *cobra.Command, path string, action any) error {
	_, err := show(cmd, c, path, action, func(o api.Outcome) []byte { return []byte(printableLines(o.Summary) + "\n") })
	return err
}

// suggest returns a command for the operator to paste, which asks the same engine.
func (c *adminClient) suggest(words ...string) string {
	if c.url != defaultAdmin {
		words = append(words, "--admin", userInfo.ReplaceAllString(c.url, "$1"))
	}
	for _, name := range tlsFlags {
		if c.flags != nil && c.flags.Changed(name) {
			words = append(words, "--"+name, c.flags.Lookup(name).Value.String())
		}
	}
	line := "busway"
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + word
	}
	return printable(line)
}

var (
	plainWord = regexp.MustCompile(`^[\w@:./-]+$`) // which a shell leaves as it is
	userInfo  = regexp.MustCompile(`^(\w+://)?.*@`)
)

var errInterrupted = errors.New("interrupted")

// request gets a path, or posts a body that is not nil, and decodes the answer into v. It also returns the answer whole,
// with any fields that this version does not know.
func (c *adminClient) request(ctx context.Context, path string, body, v any) ([]byte, error) {
	if !c.patient {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, adminTimeout)
		defer cancel()
	}
	req, err := c.newRequest(ctx, path, body)
	if err != nil {
		return nil, err
	}
	if c.http == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		if transport.TLSClientConfig, err = tlsOf(c.flags); err != nil {
			return nil, err
		}
		c.http = &http.Client{Transport: transport}
	}
	resp, err := c.http.Do(req)
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return nil, errInterrupted
	} else if err != nil {
		return nil, explainNoAnswer(req.URL.Host, errors.Unwrap(err)) // the wrapper only repeats the URL
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return nil, explainRefusal(resp, answer)
	}
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber() // a float cannot hold every long
	if err := cmp.Or(err, decoder.Decode(v)); err != nil {
		return nil, fmt.Errorf("cannot read the answer from %s (%w): %s", req.URL.Host, err, fixAdminFlag)
	}
	return answer, nil
}

func (c *adminClient) newRequest(ctx context.Context, path string, body any) (*http.Request, error) {
	base, method := c.url, http.MethodGet
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	var content []byte
	if body != nil {
		method = http.MethodPost
		content, _ = json.Marshal(body) // plain structs always encode
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(base, "/")+path, bytes.NewReader(content))
	if err != nil || req.URL.Host == "" || !strings.HasPrefix(req.URL.Scheme, "http") {
		return nil, errors.New("--admin must look like http://127.0.0.1:8672")
	}
	req.Header.Set("Content-Type", "application/json")
	if operator, err := user.Current(); err == nil {
		req.Header.Set(api.OperatorHeader, operator.Username)
	}
	return req, nil
}
