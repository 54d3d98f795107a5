package armlog

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"icsdqn/internal/table"
	"icsdqn/statemonitor"
)

// Options settle what a log's header leaves open. Each has a flag of its name.
type Options struct {
	// Time, Joints and Gripper name columns or, in a ROS log, joints.
	Time    string
	Joints  []string
	Gripper string
	// TimeUnit is one of TimeUnits, or empty to go by the header.
	TimeUnit string
}

// NoGripper is the Gripper of a log that has none.
const NoGripper = "none"

// TimeUnits are the units that a time column may have, in seconds.
var TimeUnits = map[string]float64{"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

// columns are a log's column indices, or -1 for those that it lacks.
type columns struct {
	time, gripper, run, cycle, state int
	positions, velocities            []int
	timeUnit                         float64
	// stamp is a ROS message's own time.
	stamp     int
	rosJoints []rosJoint
}

// A rosJoint is a joint's name and columns in the first row of a ROS log. Any
// other row may list the joints in another order.
type rosJoint struct {
	name                        string
	nameCol, position, velocity int
}

// A family is one way to name the columns of numbered joints.
type family struct{ position, velocity *regexp.Regexp }

func newFamily(position, velocity string) family {
	return family{regexp.MustCompile("^(?:" + position + ")$"), regexp.MustCompile("^(?:" + velocity + ")$")}
}

// families has commands before readings, since the live monitor sees commands.
var families = []family{
	newFamily(`(?:q|j|joint|pos|position) ?(\d+)|joint ?(\d+) pos(?:ition)?`, `(?:v|qd|dq|vel|velocity) ?(\d+)|joint ?(\d+) vel(?:ocity)?`),
	newFamily(`target q (\d+)`, `target qd (\d+)`),
	newFamily(`actual q (\d+)`, `actual qd (\d+)`),
	newFamily(`field\.position(\d+)`, `field\.velocity(\d+)`),
}

var (
	timeName    = regexp.MustCompile(`^(?:%?time|t|time ?stamp|date ?time|seconds)(?: [(\[]?(s|ms|us|μs|ns|sec|seconds)[)\]]?)?$`)
	gripperName = regexp.MustCompile(`grip|finger`)
	signalName  = regexp.MustCompile(`bit|digital|tool`)
	unitSuffix  = regexp.MustCompile(` ?[(\[].*[)\]]$`)
)

// isHeader wants more than a title row might hold by chance.
func (o Options) isHeader(names []string) bool {
	hasTime := slices.ContainsFunc(names, func(n string) bool { return timeName.MatchString(n) || o.Time != "" && n == table.Normalize(o.Time) })
	hasJoints := len(o.Joints) > 0 && slices.Contains(names, table.Normalize(o.Joints[0])) ||
		slices.ContainsFunc(families, func(f family) bool { return len(numbered(withoutUnits(names), f.position)) > 0 })
	return hasTime && hasJoints || (hasTime || hasJoints) && len(names) > 2
}

func withoutUnits(names []string) []string {
	bare := make([]string, len(names))
	for i, name := range names {
		bare[i] = unitSuffix.ReplaceAllString(name, "")
	}
	return bare
}

// numbered returns the columns whose names match, by their number.
func numbered(names []string, pattern *regexp.Regexp) map[int]int {
	cols := map[int]int{}
	for col, name := range names {
		if match := pattern.FindStringSubmatch(name); match != nil {
			n, _ := strconv.Atoi(strings.Join(match[1:], ""))
			cols[n] = col
		}
	}
	return cols
}

// A finder works out the columns from the header and the first row.
type finder struct {
	Options
	table *table.Reader
	// names are the columns', with a ROS joint's name for that of its position.
	names      []string
	velocityOf map[int]int
	columns
}

func findColumns(t *table.Reader, o Options) (columns, error) {
	f := finder{Options: o, table: t, names: withoutUnits(t.Names()), velocityOf: map[int]int{}}
	f.run, f.cycle, f.state = slices.Index(f.names, "run"), slices.Index(f.names, "cycle"), slices.Index(f.names, "state")
	f.stamp = -1
	for _, step := range []func() error{f.findTime, f.findJoints, f.findGripper} {
		if err := step(); err != nil {
			return columns{}, err
		}
	}
	if len(f.positions) == 0 {
		return columns{}, fmt.Errorf("cannot tell which columns are the joints; name them with --joints, from %s", f.list(nil))
	}
	if len(f.positions) > statemonitor.MaxJoints {
		return columns{}, fmt.Errorf("has %d joints, and the limit is %d; choose some with --joints", len(f.positions), statemonitor.MaxJoints)
	}
	for _, position := range f.positions {
		velocity, found := f.velocityOf[position]
		if !found {
			f.velocities = nil
			break
		}
		f.velocities = append(f.velocities, velocity)
	}
	return f.columns, nil
}

func (f *finder) findTime() (err error) {
	if f.Time != "" {
		f.time, err = f.named(f.Time, "--time")
	} else if f.time = slices.IndexFunc(f.table.Names(), timeName.MatchString); f.time < 0 {
		err = fmt.Errorf("cannot tell which column is the time; name it with --time, from %s", f.list(nil))
	}
	if err != nil {
		return err
	}
	unit := ""
	if name := f.table.Names()[f.time]; name == "%time" || name == "field.header.stamp" {
		unit = "ns"
		if f.Time == "" {
			f.stamp = slices.Index(f.names, "field.header.stamp")
		}
	} else if match := timeName.FindStringSubmatch(name); match != nil {
		unit = strings.Replace(match[1], "μ", "u", 1)
	}
	f.timeUnit = TimeUnits[cmp.Or(f.TimeUnit, unit)]
	return nil
}

func (f *finder) findJoints() error {
	for _, family := range families {
		positions, velocities := numbered(f.names, family.position), numbered(f.names, family.velocity)
		first := len(f.positions) == 0
		if first && len(f.Joints) == 0 {
			if err := f.checkNumbering(family.position, positions); err != nil {
				return err
			}
		}
		for _, n := range slices.Sorted(maps.Keys(positions)) {
			col := positions[n]
			if first {
				f.positions = append(f.positions, col)
			}
			velocity := col // stands in, for a ROS joint without one
			if v, found := velocities[n]; found {
				velocity, f.velocityOf[col] = v, v
			}
			if nameCol, found := f.table.Column("field.name" + strconv.Itoa(n)); found {
				f.rosJoints = append(f.rosJoints, rosJoint{f.table.Text(nameCol), nameCol, col, velocity})
				f.names[col] = table.Normalize(f.table.Text(nameCol))
			}
		}
	}
	if len(f.rosJoints) > 0 { // so that every log of this arm has one order
		slices.SortFunc(f.positions, func(a, b int) int { return cmp.Compare(f.names[a], f.names[b]) })
	}
	f.positions = slices.DeleteFunc(f.positions, func(col int) bool { return gripperName.MatchString(f.names[col]) })
	if len(f.Joints) > 0 {
		f.positions = nil
	}
	for _, name := range f.Joints {
		col, err := f.named(name, "--joints")
		if err != nil {
			return err
		}
		f.positions = append(f.positions, col)
	}
	return nil
}

// checkNumbering refuses a header by which a joint would go unwatched.
func (f *finder) checkNumbering(pattern *regexp.Regexp, positions map[int]int) error {
	numbers, used := slices.Sorted(maps.Keys(positions)), slices.Collect(maps.Values(positions))
	for col, name := range f.names {
		if pattern.MatchString(name) && !slices.Contains(used, col) {
			return fmt.Errorf("column %.40q and a later one are the same joint; remove one, or choose with --joints", f.table.Title(col))
		}
	}
	for i := 1; i < len(numbers); i++ {
		if missing := numbers[i-1] + 1; numbers[i] != missing {
			return fmt.Errorf("no column is joint %d; name it like %.40q, or choose with --joints", missing, f.table.Title(positions[missing-1]))
		}
	}
	return nil
}

func (f *finder) findGripper() (err error) {
	var likely []int
	for col, name := range f.names {
		if gripperName.MatchString(name) {
			likely = append(likely, col)
		}
	}
	f.gripper = slices.Index(f.names, "gripper")
	switch {
	case f.Gripper == NoGripper || len(f.positions) == 0:
		f.gripper = -1
	case f.Gripper != "":
		f.gripper, err = f.named(f.Gripper, "--gripper")
		f.positions = slices.DeleteFunc(f.positions, func(col int) bool { return col == f.gripper })
	case f.gripper >= 0 && !slices.Contains(f.names[f.gripper+1:], "gripper"): // one is named just that
	case len(likely) == 1 || len(likely) > 1 && len(f.rosJoints) > 0: // a ROS hand's fingers move together
		f.gripper = slices.MinFunc(likely, func(a, b int) int { return cmp.Compare(f.names[a], f.names[b]) })
	default:
		err = fmt.Errorf("cannot tell which column is the gripper; name it with --gripper, from %s, or pass --gripper none",
			f.list(f.gripperCandidates(likely)))
	}
	return err
}

func (f *finder) gripperCandidates(likely []int) []int {
	if len(f.rosJoints) > 0 {
		return f.positions
	}
	for col, name := range f.names {
		if signalName.MatchString(name) && !slices.Contains(likely, col) {
			likely = append(likely, col)
		}
	}
	return likely
}

func (f *finder) named(name, flag string) (int, error) {
	if col, found := f.table.Column(name); found {
		return col, nil
	}
	if col := slices.Index(f.names, table.Normalize(name)); col >= 0 {
		return col, nil
	}
	return -1, fmt.Errorf("has no column %q; give %s one of %s", name, flag, f.list(nil))
}

// list names the given columns or, if nil, all of them.
func (f *finder) list(cols []int) string {
	const most = 24
	var titles []string
	for col, name := range f.names {
		if title := f.table.Title(col); cols == nil || slices.Contains(cols, col) {
			if strings.HasPrefix(title, "field.position") {
				title = name
			}
			titles = append(titles, fmt.Sprintf("%.40q", title))
		}
	}
	if len(titles) > most {
		titles = append(titles[:most], "...")
	}
	return strings.Join(titles, ", ")
}
