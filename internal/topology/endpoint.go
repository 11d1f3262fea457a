package topology

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// An endpoint is a host and a port. Names are never looked up, so a file means the same on every machine.
type endpoint string

var hostNameForm = regexp.MustCompile(`^[A-Za-z0-9._-]*$`)

func (v *endpoint) set(text string) error {
	if scheme, _, ok := strings.Cut(text, "://"); ok {
		return errors.New("is not host:port; leave out the " + quote(scheme+"://"))
	}
	host, port, err := net.SplitHostPort(text)
	if _, notIP := netip.ParseAddr(host); err != nil || notIP != nil && !validHostName(host) {
		return errors.New(`is not host:port; write it like 127.0.0.1:5672, mq.example.com:5672 or "[::1]:5672"`)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("has no valid port; use a number up to 65535")
	}
	*v = endpoint(text)
	return nil
}

// validHostName accepts "" for every interface, and refuses a mistyped IPv4 address.
func validHostName(host string) bool {
	return host == "" || hostNameForm.MatchString(host) && strings.Trim(host, "0123456789.") != ""
}

// A socket is an endpoint in a form that can be compared.
type socket struct {
	host     string // "" for every interface
	port     int    // 0 for any free one
	loopback bool
}

func (v endpoint) socket() socket {
	host, port, _ := net.SplitHostPort(string(v))
	s := socket{host: strings.ToLower(host)}
	s.port, _ = strconv.Atoi(port)
	if s.host == "localhost" {
		s.host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(s.host); err == nil {
		ip = ip.Unmap()
		s.host, s.loopback = ip.String(), ip.IsLoopback()
		if ip.IsUnspecified() {
			s.host = ""
		}
	}
	return s
}

// overlaps reports whether one machine cannot bind both.
func (s socket) overlaps(other socket) bool {
	return s.port == other.port && s.port != 0 && (s.host == other.host || s.host == "" || other.host == "")
}

// machine is equal for the addresses of two engines that are known to run on the same host.
func (s socket) machine() string {
	if s.loopback {
		return ""
	}
	return s.host
}
