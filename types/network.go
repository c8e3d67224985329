package types

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
)

// The server's own numbers for the address families.
const (
	familyIPv4 = 2
	familyIPv6 = 3
)

var errBadAddress = errors.New("it is not a valid address")

func networkNatives(cidr bool) []native {
	prefix := codec[netip.Prefix]{
		readText:   readPrefixText,
		readBinary: readPrefix,
		appendText: func(dst []byte, p netip.Prefix) ([]byte, error) { return p.AppendTo(dst), checkPrefix(p) },
		appendBinary: func(dst []byte, p netip.Prefix) ([]byte, error) {
			if p.Addr().Is4() {
				ip := p.Addr().As4()
				return append(append(dst, familyIPv4, byte(p.Bits()), boolByte(cidr), 4), ip[:]...), checkPrefix(p)
			}
			ip := p.Addr().As16()
			return append(append(dst, familyIPv6, byte(p.Bits()), boolByte(cidr), 16), ip[:]...), checkPrefix(p)
		},
	}
	address := adapt(prefix, prefixAddr, addrPrefix)
	return []native{
		prefix.native(),
		address.native(),
		adapt(address, func(a netip.Addr) (net.IP, error) { return a.AsSlice(), nil }, ipAddr).native(),
		adapt(prefix, prefixIPNet, ipNetPrefix).native(),
	}
}

// checkPrefix takes the zero Prefix, which stands for no address, as NULL.
func checkPrefix(p netip.Prefix) error {
	switch {
	case p.IsValid():
		return nil
	case p == netip.Prefix{}:
		return errNull
	}
	return errBadAddress
}

func readPrefix(src []byte) (p netip.Prefix, err error) {
	switch {
	case len(src) == 8 && src[0] == familyIPv4 && src[3] == 4:
		p = netip.PrefixFrom(netip.AddrFrom4([4]byte(src[4:])), int(src[1]))
	case len(src) == 20 && src[0] == familyIPv6 && src[3] == 16:
		p = netip.PrefixFrom(netip.AddrFrom16([16]byte(src[4:])), int(src[1]))
	}
	if !p.IsValid() {
		return netip.Prefix{}, errMalformed
	}
	return p, nil
}

func readPrefixText(src []byte) (p netip.Prefix, err error) {
	if bytes.IndexByte(src, '/') >= 0 {
		p, err = netip.ParsePrefix(asString(src))
	} else {
		var a netip.Addr
		if a, err = netip.ParseAddr(asString(src)); err == nil {
			p, err = addrPrefix(a)
		}
	}
	if err != nil {
		return netip.Prefix{}, errMalformed
	}
	return p, nil
}

func prefixAddr(p netip.Prefix) (netip.Addr, error) {
	if !p.IsSingleIP() {
		return netip.Addr{}, errors.New("it has a netmask; use netip.Prefix")
	}
	return p.Addr(), nil
}

func addrPrefix(a netip.Addr) (netip.Prefix, error) {
	switch {
	case !a.IsValid():
		return netip.Prefix{}, errNull
	case a.Zone() != "":
		return netip.Prefix{}, errors.New(`it has a zone, which the type cannot hold; drop it with WithZone("")`)
	}
	return netip.PrefixFrom(a, a.BitLen()), nil
}

// ipAddr unmaps, because package net keeps IPv4 addresses in 16 bytes.
func ipAddr(ip net.IP) (netip.Addr, error) {
	a, ok := netip.AddrFromSlice(ip)
	if !ok && ip != nil {
		return a, errBadAddress
	}
	return a.Unmap(), nil
}

func prefixIPNet(p netip.Prefix) (net.IPNet, error) {
	return net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}, nil
}

func ipNetPrefix(n net.IPNet) (netip.Prefix, error) {
	a, _ := netip.AddrFromSlice(n.IP)
	ones, bits := n.Mask.Size()
	if bits == 32 {
		a = a.Unmap()
	}
	if n.IP != nil && (bits == 0 || bits != a.BitLen()) {
		return netip.Prefix{}, errBadAddress
	}
	if n.IP == nil {
		return netip.Prefix{}, errNull
	}
	return netip.PrefixFrom(a, ones), nil
}

// macaddrCodec sends 6 bytes for either size: the server widens them for macaddr8.
func macaddrCodec(size int) codec[net.HardwareAddr] {
	check := func(a net.HardwareAddr) error {
		switch {
		case a == nil:
			return errNull
		case len(a) != 6 && len(a) != size:
			return errBadAddress
		}
		return nil
	}
	return codec[net.HardwareAddr]{
		readText: func(src []byte) (net.HardwareAddr, error) {
			a, err := net.ParseMAC(asString(src))
			if err != nil || len(a) != size {
				return nil, errMalformed
			}
			return a, nil
		},
		readBinary: func(src []byte) (net.HardwareAddr, error) {
			if len(src) != size {
				return nil, errMalformed
			}
			return cloneBytes(src), nil
		},
		appendText:   func(dst []byte, a net.HardwareAddr) ([]byte, error) { return append(dst, a.String()...), check(a) },
		appendBinary: func(dst []byte, a net.HardwareAddr) ([]byte, error) { return append(dst, a...), check(a) },
	}
}
