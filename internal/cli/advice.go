package cli

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/client"
	"busway/internal/topology"
)

const (
	fixAdminFlag = "set --admin to an engine's `admin` address"
	startEngine  = "is an engine running there? Start one with `busway run`, or "
)

func adviseLogin(flag string) string {
	return "log in by putting USER:PASSWORD@ before the host in " + flag + ", or with --cert and --key"
}

// withAdvice adds the likely fix to an AMQP client's error.
func withAdvice(err error) error {
	refusal, refused := errors.AsType[*wire.Error](err)
	_, unconnected := errors.AsType[*client.ConnectError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	var fix string
	switch {
	case errors.Is(err, client.ErrURL):
		fix = "check --url"
	case tlsAdvice(err) != nil:
		return tlsAdvice(err)
	case errors.Is(err, amqp.ErrTLSOnly):
		fix = "start --url with amqps://"
	case errors.Is(err, amqp.ErrNotAMQP):
		fix = "set --url to an engine's `address`, which is not its `admin` address"
	case errors.Is(err, syscall.ECONNREFUSED):
		fix = startEngine + "set --url"
	case unknownHost:
		fix = "check --url, which has a host before any port, as in 127.0.0.1:5672"
	case unconnected && !refused:
		fix = "check the host and port in --url, and whether that takes amqp:// or amqps://"
	case unconnected && refusal.Condition == wire.CondUnauthorizedAccess:
		fix = adviseLogin("--url")
	case refused && strings.HasPrefix(refusal.Description, topology.ErrUnknownDestination.Error()) && !strings.Contains(refusal.Description, ";"):
		// The engine has no hint of its own.
		fix = "`busway status` lists what this bus has. For another bus's queue, send to QUEUE@BUS, and receive with --url set to an engine of that bus"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, fix)
}

// explainNoAnswer adds the likely fix to an error in reaching the admin API.
func explainNoAnswer(host string, err error) error {
	switch {
	case tlsAdvice(err) != nil:
		return fmt.Errorf("%s: %w", host, tlsAdvice(err))
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not speak TLS: start --admin with http://", host)
	case strings.Contains(err.Error(), `"AMQP`): // net/http quotes an answer that it cannot parse
		return fmt.Errorf("%s speaks AMQP, so it is for --url: %s", host, fixAdminFlag)
	}
	return fmt.Errorf("no answer from %s (%w): %s", host, err, startEngine+fixAdminFlag)
}

// explainRefusal makes an error of an answer that is not 200.
func explainRefusal(resp *http.Response, answer []byte) error {
	var problem struct {
		Detail string
		Errors []struct{ Location, Message string }
	}
	if json.Unmarshal(answer, &problem) != nil || problem.Detail == "" {
		if bytes.Contains(answer, []byte("HTTPS server")) {
			return fmt.Errorf("%s takes only TLS: start --admin with https://", resp.Request.URL.Host)
		}
		return fmt.Errorf("%s answered %s: %s", resp.Request.URL.Redacted(), resp.Status, fixAdminFlag)
	}
	for _, e := range problem.Errors {
		problem.Detail += "; " + e.Location + ": " + e.Message
	}
	if resp.StatusCode == http.StatusUnauthorized {
		problem.Detail += ": " + adviseLogin("--admin")
	}
	return errors.New(problem.Detail)
}

// tlsAdvice returns an error about the server's certificate with its likely fix, and nil for any other.
func tlsAdvice(err error) error {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return fmt.Errorf("%w: name its authority's file with --ca", err)
	} else if _, refused := errors.AsType[*tls.CertificateVerificationError](err); refused {
		return err
	}
	return nil
}
