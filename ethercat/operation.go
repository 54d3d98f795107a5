package ethercat

import (
	"fmt"

	"icsdqn/record"
)

// A Function is what a Record of this protocol does. Process data has the
// number of its Command, and in Sub the fingerprint of its layout.
type Function uint8

// The acyclic functions. Their numbers are stored on disk: add to the end.
const (
	lastCommand = Function(FRMW)

	Read Function = iota + 0x1F
	Housekeeping
	RequestState
	StartChanged // a request for Op, to a bus that differs from its layout
	WriteAddress
	WriteFMMU
	WriteSyncManager
	WriteWatchdog
	WriteClock
	WriteEEPROM
	WriteMemory
	DownloadObject
	DownloadMore
	TransferFile
	SendMail
	Garbled
)

// The Sub of an acyclic operation holds a detail in its low 16 bits, then the
// slave's position, then these.
const (
	positionShift, positionMask = 16, 1<<13 - 1

	starting = 1 << 30 // the slave was not in Op
	routine  = 1 << 31
)

func acyclic(f Function, position int, detail uint16) record.Operation {
	return record.Operation{
		Protocol: record.EtherCAT, Function: uint8(f), Changes: f != Read,
		Sub: uint32(position-Nobody)<<positionShift | uint32(detail),
	}
}

// Cyclic reports whether an operation carries process data.
func Cyclic(op record.Operation) bool {
	return op.Protocol == record.EtherCAT && Function(op.Function) <= lastCommand
}

// Routine reports whether an operation needs no judging: it changes nothing,
// or stops the bus, or is part of a start-up that is checked as a whole.
func Routine(op record.Operation) bool {
	return op.Protocol == record.EtherCAT && !Cyclic(op) && op.Sub&routine != 0
}

// Position returns the slave that an acyclic operation is for.
func Position(op record.Operation) int { return int(op.Sub>>positionShift&positionMask) + Nobody }

// Describe returns text such as "SDO download of 0x6060:00 to slave 2".
func Describe(op record.Operation) string {
	if Cyclic(op) {
		if op.Read.Table == record.WorkingCounters {
			return "working counter of " + Command(op.Function).String()
		}
		return fmt.Sprintf("%s of %ss", Command(op.Function), max(op.Write.Table, op.Read.Table))
	}
	detail, slave := uint16(op.Sub), fmt.Sprintf("slave %d", Position(op))
	switch Position(op) {
	case Everyone:
		slave = "all slaves"
	case Nobody:
		slave = "an unknown slave"
	}
	var what string
	switch Function(op.Function) {
	case Read:
		return "read from " + slave
	case StartChanged:
		return "request for OP, but " + Change(detail).Describe(Position(op))
	case Housekeeping:
		what = "housekeeping write"
	case RequestState:
		what = "request for " + State(detail).String()
	case DownloadObject:
		what = "SDO download of " + Object(op.Write.Start).String()
	case DownloadMore:
		what = "SDO download segment"
	case TransferFile:
		what = "FoE file transfer"
	case SendMail:
		what = fmt.Sprintf("mailbox message of protocol %d", detail>>8)
	case Garbled:
		return "datagram"
	default:
		what = fmt.Sprintf("write of %s at 0x%04X", areaNames[Function(op.Function)], detail)
	}
	return what + " to " + slave
}

var areaNames = map[Function]string{
	WriteAddress: "address or link settings", WriteFMMU: "an FMMU", WriteSyncManager: "a sync manager",
	WriteWatchdog: "a watchdog", WriteClock: "clock settings", WriteEEPROM: "the EEPROM", WriteMemory: "memory",
}
