package amqp

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"busway/internal/amqp/wire"
)

const (
	mechanismExternal  wire.Symbol = "EXTERNAL"
	mechanismPlain     wire.Symbol = "PLAIN"
	mechanismAnonymous wire.Symbol = "ANONYMOUS"
)

func (cfg *Config) mechanisms() (offered wire.Symbols) {
	if cfg.Certified {
		offered = append(offered, mechanismExternal)
	}
	if !cfg.NoPasswords {
		offered = append(offered, mechanismPlain)
	}
	return append(offered, mechanismAnonymous)
}

func (c *Conn) writeSASL(p wire.Performative) error {
	return c.writeNow(wire.AppendFrame(nil, wire.FrameSASL, 0, p))
}

// serveSASL is the server's side of 5.3.2, after the peer's header.
func (c *Conn) serveSASL(cfg *Config, deadline time.Time) error {
	offer := wire.SASLMechanisms{Mechanisms: cfg.mechanisms()}
	if err := c.writeNow(wire.AppendFrame([]byte(wire.HeaderSASL), wire.FrameSASL, 0, &offer)); err != nil {
		return err
	}
	var choice wire.SASLInit
	if err := c.in.expect(wire.FrameSASL, wire.DescSASLInit, &choice, deadline); err != nil {
		return err
	}
	response := wire.SASLResponse{Response: choice.Response}
	if choice.Mechanism == mechanismPlain && choice.Response == nil {
		if err := c.writeSASL(&wire.SASLChallenge{}); err != nil {
			return err
		}
		if err := c.in.expect(wire.FrameSASL, wire.DescSASLResponse, &response, deadline); err != nil {
			return err
		}
	}
	if err := cfg.checkLogin(choice.Mechanism, string(response.Response)); err != nil {
		outcome := wire.SASLOutcome{Code: wire.SASLAuth}
		if errors.Is(err, ErrTryLater) {
			outcome.Code = wire.SASLSysTemp
		}
		_ = c.writeSASL(&outcome)
		return fmt.Errorf("%w: %w", wire.Errorf(wire.CondUnauthorizedAccess, "login refused"), err) // the name may be a misplaced password
	}
	return c.writeSASL(&wire.SASLOutcome{Code: wire.SASLOK})
}

func (cfg *Config) checkLogin(mechanism wire.Symbol, response string) error {
	if !cfg.mechanisms().Has(mechanism) {
		return fmt.Errorf("SASL mechanism %q was not offered", mechanism)
	} else if mechanism != mechanismPlain {
		return nil
	}
	// The first part asks to act as someone else, which is never granted.
	parts := strings.Split(response, "\x00")
	if len(parts) != 3 || parts[1] == "" {
		return errors.New("malformed SASL PLAIN response")
	} else if cfg.Authenticate == nil {
		return nil
	}
	return cfg.Authenticate(parts[1], parts[2])
}

func loginRefused(user string) *wire.Error {
	if user == "" {
		return wire.Errorf(wire.CondUnauthorizedAccess, "login without a user name refused")
	}
	return wire.Errorf(wire.CondUnauthorizedAccess, "login as %q refused", user)
}

// logIn is the client's side of 5.3.2, after the headers.
func (c *Conn) logIn(cfg *Config, deadline time.Time) error {
	var offer wire.SASLMechanisms
	if err := c.in.expect(wire.FrameSASL, wire.DescSASLMechanisms, &offer, deadline); err != nil {
		return err
	}
	choice := wire.SASLInit{Mechanism: mechanismAnonymous, Response: []byte{}, Hostname: cfg.Hostname}
	if cfg.User != "" {
		choice.Mechanism, choice.Response = mechanismPlain, []byte("\x00"+cfg.User+"\x00"+cfg.Password)
	} else if cfg.Certified && offer.Mechanisms.Has(mechanismExternal) {
		choice.Mechanism = mechanismExternal
	}
	if !offer.Mechanisms.Has(choice.Mechanism) && cfg.User != "" {
		return wire.Errorf(wire.CondUnauthorizedAccess, "the peer offers SASL %v, but not PLAIN: it has no passwords, or takes them only over TLS", offer.Mechanisms)
	} else if !offer.Mechanisms.Has(choice.Mechanism) {
		return wire.Errorf(wire.CondUnauthorizedAccess, "the peer offers SASL %v, but not %s", offer.Mechanisms, choice.Mechanism)
	}
	if err := c.writeSASL(&choice); err != nil {
		return err
	}
	var outcome wire.SASLOutcome
	if err := c.in.expect(wire.FrameSASL, wire.DescSASLOutcome, &outcome, deadline); err != nil {
		return err
	}
	switch outcome.Code {
	case wire.SASLOK:
		return nil
	case wire.SASLAuth:
		return loginRefused(cfg.User)
	case wire.SASLSysTemp:
		return wire.Errorf(wire.CondResourceLimitExceeded, "the peer cannot check a login just now, perhaps because too many have failed")
	}
	return wire.Errorf(wire.CondInternalError, "the peer could not check the login: SASL code %d", outcome.Code)
}
