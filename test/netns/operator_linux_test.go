package netns

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"busway/internal/admin/api"
	"busway/test/rig"
)

// An operator asks engines' admin addresses, and keeps no connection to them.
type operator struct {
	*machine
	client http.Client
}

func newOperator(m *machine) *operator {
	return &operator{m, http.Client{Timeout: rig.Patience, Transport: &http.Transport{DialContext: m.dial, DisableKeepAlives: true}}}
}

func (o *operator) get(admin, path string) ([]byte, error) {
	response, err := o.client.Get("http://" + admin + path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s%s: %s", admin, path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// status returns that of a whole bus.
func (o *operator) status(admin string) (status api.Status, err error) {
	body, err := o.get(admin, api.StatusPath)
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	if err == nil && status.Partial {
		err = fmt.Errorf("%s sees %+v", admin, status.Engines)
	}
	return status, err
}

var goroutinesMetric = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)

func (o *operator) goroutines(admin string) (int, error) {
	body, err := o.get(admin, "/metrics")
	if err != nil {
		return 0, err
	}
	found := goroutinesMetric.FindSubmatch(body)
	if found == nil {
		return 0, fmt.Errorf("the metrics of %s do not count goroutines", admin)
	}
	return strconv.Atoi(string(found[1]))
}

// actOnLink runs `busway link` against a gateway, if that answers, and reports whether it has succeeded.
func (r *round) actOnLink(gateway, foreign, action string) bool {
	if !r.engines[gateway].answers() {
		return false
	}
	var result rig.Result
	must(r.t, r.operator.within(func() error {
		result = rig.Command{Args: []string{"link", action, foreign, "--admin", r.Admin(gateway)}}.Run(r.t)
		return nil
	}))
	r.history.Note("%s: busway link %s %s: %q", gateway, action, foreign, result.Stdout+result.Stderr)
	return result.Code == 0
}
