package sim

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"syscall"
	"time"

	"github.com/simonvetter/modbus"
)

// quiet keeps the Modbus library from printing to standard output.
var quiet = log.New(io.Discard, "", 0)

func serve(addr string, handler modbus.RequestHandler) (*modbus.ModbusServer, error) {
	server, err := modbus.NewServer(&modbus.ServerConfiguration{URL: "tcp://" + addr, MaxClients: 64, Logger: quiet}, handler)
	if err != nil {
		return nil, err
	}
	return server, server.Start()
}

// onFreePort starts a device. The library cannot tell which port it was given,
// so we find a free one first, and someone else may take it in between.
func onFreePort[T any](start func(addr string) (*T, error)) (*T, error) {
	for retries := 5; ; retries-- {
		var device *T
		probe, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil {
			_ = probe.Close() // nothing was sent on it
			device, err = start(probe.Addr().String())
		}
		if err == nil {
			return device, nil
		}
		if retries == 0 || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("starting the simulated device: %w", err)
		}
	}
}

func dial(addr string, unit uint8) (*modbus.ModbusClient, error) {
	client, err := modbus.NewClient(&modbus.ClientConfiguration{URL: "tcp://" + addr, Timeout: 10 * time.Second, Logger: quiet})
	if err != nil {
		return nil, err
	}
	if err := client.SetUnitId(unit); err != nil {
		return nil, err
	}
	return client, client.Open()
}
