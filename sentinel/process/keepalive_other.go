//go:build !linux

package process

import "net"

func keepAlive(config net.KeepAliveConfig) net.ListenConfig {
	return net.ListenConfig{KeepAliveConfig: config}
}
