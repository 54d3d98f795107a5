package armlog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"icsdqn/internal/testenv"
	"icsdqn/statemonitor"
)

func load(dir, content string, o Options) ([]Recording, error) {
	path, task := filepath.Join(dir, "arm.csv"), statemonitor.PickAndPlace()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return nil, err
	}
	return Load([]string{path}, o, &task)
}

const rosHeader = "%time,field.header.stamp,field.name0,field.name1,field.name2," +
	"field.position0,field.position1,field.position2,field.velocity0,field.velocity1,field.velocity2\n"

func TestFormats(t *testing.T) {
	const want = "[{1 [2 3] [] 0} {1.25 [4 5] [6 7] 1}]"
	for name, test := range map[string]struct {
		content string
		options Options
	}{
		"plain": {content: "time,q1,q2,v1,v2,gripper\n1,2,3,0,0,0\n1.25,4,5,6,7,1\n"},
		"spreadsheet": {content: "Cell 4\n\nGripper state;Joint 10 (rad);Joint 9 (rad);Time [ms];Vel 9;Vel 10;Note\n" +
			"open;3;2;1000;0;0;\nClosed;5,0;4;1250;6;7;x\n"},
		"rtde": {
			"timestamp actual_q_0 actual_q_1 actual_qd_0 actual_qd_1 output_bit_register_66\n1 2 3 0 -0.0 False\n1.25 4 5 6 7 True\n",
			Options{Gripper: "output_bit_register_66"},
		},
		"ros, reordered": {content: rosHeader + "1100000000,1000000000,wrist,elbow,finger,3,2,0,0,0,0\n" +
			"1250000000,0,finger,wrist,elbow,1,5,4,9,7,6\n"},
		"named by flags": {
			"tick,q2,q1,v1,v2,q3\n1e6,2,3,0,0,0\n1.25e6,4,5,7,6,1\n",
			Options{Time: "Tick", TimeUnit: "us", Joints: []string{"q2", "q1"}, Gripper: "q3"},
		},
	} {
		recordings, err := load(t.TempDir(), test.content, test.options)
		if err != nil || len(recordings) != 1 || fmt.Sprint(recordings[0].Samples) != want {
			t.Errorf("%s: got %v, %v", name, recordings, err)
		}
	}
}

func TestRunsAndCycles(t *testing.T) {
	recordings, err := load(t.TempDir(), "run,cycle,time,q1,gripper,state\n"+
		"a,1,5.0,0,0,1\na,1,5.1,0,0,Grasp\na,2,5.09,0,0,3.0\na,2,0.1,0,0,4\nb,2,0.2,0,0,5\n", Options{})
	got := ""
	for _, rec := range recordings {
		got += fmt.Sprint(rec.Name, rec.States, rec.Marks, " ")
	}
	if want := "a[1 2 3] [0 2] a[4] [0] b[5] [0] "; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestErrorsNameTheFix(t *testing.T) {
	for content, want := range map[string]string{
		"1,2,3\n4,5,6\n":                             "name the columns with --time, --joints and --gripper",
		"time,q1,gripper\n":                          "no rows",
		"tick,q1,gripper\n1,2,3\n":                   `name it with --time, from "tick"`,
		"time,base,elbow,gripper\n1,2,3,4\n":         `name them with --joints, from "time", "base", "elbow"`,
		"time,q1,mode,bit_1,bit_2\n1,2,3,4,5\n":      `name it with --gripper, from "bit_1", "bit_2", or`,
		"time,q1,gripper\n0,1,0\n50,1,0\n100,1,0\n":  "pass --time-unit",
		"time,q1,gripper\n0,1,0\n0.1,,0\n":           `line 3: "" in column "q1"`,
		"time,q1,gripper (a),gripper (b)\n0,1,0,1\n": `--gripper, from "gripper (a)", "gripper (b)"`,
		"time,q1,q2:,q3,gripper\n0,1,2,3,0\n":        `no column is joint 2; name it like "q1"`,
		"time,q1 (deg),q1 (rad),gripper\n0,1,2,0\n":  `"q1 (deg)" and a later one are the same joint`,
		"time\tq1\tgripper\n0\t1,250\t0\n":           "could be a fraction or thousands",
		"time,q1,gripper,state\n0,1,0,6\n":           "use 1 to 5, or describe the task with --task",

		rosHeader + "1,1,a,b,c,0,0,0,0,0,0\n":                              `--gripper, from "a", "b", "c"`,
		rosHeader + "1,1,a,b,grip,0,0,0,0,0,0\n2,2,a,x,grip,0,0,0,0,0,0\n": `line 3: the message lacks the joint "b"`,
	} {
		if _, err := load(t.TempDir(), content, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestShuffledRowsAreRefused(t *testing.T) {
	_, err := load(t.TempDir(), "time,q1,gripper\n"+strings.Repeat("0,1,0\n0.1,1,0\n", maxRuns+1), Options{})
	if err == nil || !strings.Contains(err.Error(), "sort the rows") {
		t.Errorf("got %v", err)
	}
}

// Whatever loads and can be labelled is read back the same from Write.
func checkLoad(t *testing.T, dir, content string) {
	recordings, err := load(dir, content, Options{})
	if err == nil {
		_, err = Label(recordings, statemonitor.HoldingUnknown)
	}
	if err != nil {
		return
	}
	var written strings.Builder
	if err := Write(&written, recordings); err != nil {
		t.Fatal(err)
	}
	again, err := load(dir, written.String(), Options{TimeUnit: "s"})
	if err != nil || len(again) != len(recordings) || fmt.Sprint(again[0].Run) != fmt.Sprint(recordings[0].Run) {
		t.Errorf("wrote %v, read %v, %v", recordings, again, err)
	}
}

const (
	plainSeed = "time,q1,v1,gripper\n0,0,0,0\n0.2,1,5,0\n0.4,1,0,1\n0.6,2,5,1\n0.8,2,0,0\n1,0,-9,0\n"
	rosSeed   = rosHeader + "1,1,a,b,grip,0,0,0,0,0,0\n"
)

func FuzzLoad(f *testing.F) {
	testenv.AddMutants(f, plainSeed)
	testenv.AddMutants(f, rosSeed)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) { checkLoad(t, dir, content) })
}
