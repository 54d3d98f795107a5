package access

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Settings say where a console listens.
type Settings struct {
	// Listen is as ParseAddress returns it.
	Listen netip.AddrPort
	// Certificate and Key name PEM files. Off loopback they are required.
	Certificate, Key string
}

// ParseAddress reads an IP address and a port. A port alone is on loopback.
func ParseAddress(text string) (netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "", text
	}
	if strings.EqualFold(host, "localhost") {
		host = ""
	}
	ip, badHost := netip.ParseAddr(cmp.Or(host, "127.0.0.1"))
	number, badPort := strconv.ParseUint(port, 10, 16)
	if badHost != nil || badPort != nil {
		return netip.AddrPort{}, fmt.Errorf("%.60q is not an address; write an IP address and a port, such as 127.0.0.1:8502", text)
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(number)), nil
}

// Check reports why a console must not or cannot listen with s.
func (s Settings) Check() error {
	switch {
	case (s.Certificate == "") != (s.Key == ""):
		return errors.New("the console needs both a certificate and its key, or neither")
	case s.Certificate != "":
		_, err := s.loadCertificate()
		return err
	case !s.Listen.Addr().IsLoopback():
		return fmt.Errorf("the console on %s can be reached from the network, so it needs TLS; give its certificate and key in the settings file, or listen on 127.0.0.1", s.Listen)
	}
	return nil
}

func (s Settings) loadCertificate() (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(s.Certificate, s.Key)
	if err != nil {
		return nil, fmt.Errorf("the console's certificate cannot be used (%w); give two PEM files that this user can read", err)
	}
	return &certificate, nil
}
