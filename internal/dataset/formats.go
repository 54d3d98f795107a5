package dataset

import "slices"

// A format is a public table that is known by its header. All names are
// normalized. A file may lack any column but the marks.
type format struct {
	name  string
	marks []string

	label, category, time string
	// numbered names the classes of a table that numbers them, from 1.
	numbered []string
	// identifiers are columns that no general rule would know as such, and
	// measured those that one would mistake.
	identifiers, measured []string

	// series is set for a process. Flows can never be read as one: they stand
	// alone, and their order tends to follow their labels.
	series, flows bool
	// frames is set if the rows become Modbus Records unless a table is asked for.
	frames bool
}

var formats = []format{
	{
		name: "UNSW-NB15", marks: []string{"sbytes", "dbytes", "sttl", "dttl"},
		label: "label", category: "attack cat", flows: true,
		identifiers: []string{"stcpb", "dtcpb"}, // TCP's first sequence numbers
	}, {
		name: "CICFlowMeter flows", marks: []string{"flow duration", "flow iat mean"},
		label: "label", time: "timestamp", flows: true,
	}, {
		name: "SWaT", marks: []string{"fit101", "lit101", "mv101"},
		label: "normal/attack", time: "timestamp", series: true,
	}, {
		name: "BATADAL", marks: []string{"l t1", "f pu1", "s pu1"},
		label: "att flag", time: "datetime", series: true,
	}, {
		name: "Mississippi 2014", marks: []string{"command address", "response address"},
		label: "result", numbered: gasCategories,
		measured: []string{"time"}, // the interval between two packets
	}, {
		name: "gas pipeline 2015", marks: []string{"command response", "pressure measurement"},
		label: "binary result", category: "categorized result", time: "time", numbered: gasCategories,
		identifiers: []string{"crc rate"}, frames: true,
	},
}

// recognise returns nil for a header that is not known.
func recognise(names []string) *format {
	for i := range formats {
		if !slices.ContainsFunc(formats[i].marks, func(mark string) bool { return !slices.Contains(names, mark) }) {
			return &formats[i]
		}
	}
	return nil
}
