package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"syscall"
)

// The protocols.
const (
	grpc = "gRPC"
	rest = "REST"
)

type port struct {
	net.Listener
	protocol string
}

type ports []port

func (c *Config) listen() (opened ports, err error) {
	add := func(protocol, flag, network, address string) {
		if listener, failure := net.Listen(network, address); failure != nil {
			err = errors.Join(err, fmt.Errorf("cannot listen for %s; check %s: %w", protocol, flag, failure))
		} else {
			opened = append(opened, port{listener, protocol})
		}
	}
	if c.GRPCPort != 0 {
		add(grpc, "--host and --port", "tcp", net.JoinHostPort(c.Host, strconv.Itoa(c.GRPCPort)))
	}
	if c.GRPCSocket != "" {
		removeIfStale(c.GRPCSocket)
		add(grpc, "--grpc_socket_path", "unix", c.GRPCSocket)
	}
	if c.RESTPort != 0 {
		add(rest, "--host and --rest_api_port", "tcp", net.JoinHostPort(c.Host, strconv.Itoa(c.RESTPort)))
	}
	if err != nil {
		opened.close()
	}
	return opened, err
}

// removeIfStale removes the socket that a killed server has left.
func removeIfStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // listening will say if this failed
	}
}

func (all ports) close() {
	for _, p := range all {
		_ = p.Close()
	}
}

// describeReach says who can connect, since that differs from TensorFlow Serving, which lets anyone.
func (c *Config) describeReach(all ports) {
	for _, p := range all {
		address, isTCP := p.Addr().(*net.TCPAddr)
		if !isTCP {
			continue
		} else if address.IP.IsLoopback() {
			c.Logger.Info("opbridge: this server is on loopback only; give --host=0.0.0.0 for other machines and containers to reach it")
			return
		} else if p.protocol == rest || c.TLS == nil {
			c.Logger.Info("opbridge: other machines can reach a port that has no encryption or authentication", "protocol", p.protocol)
		}
	}
}
