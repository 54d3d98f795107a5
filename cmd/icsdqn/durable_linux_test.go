package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/control"
	"icsdqn/internal/sim"
	"icsdqn/internal/testenv"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
)

var kills = flag.Int("kills", 6, "how often TestKilledAtRandom kills the gateway")

// A durableSite is a gateway that is started again and again on one data folder.
type durableSite struct {
	*runProcess
	t           *testing.T
	device      *sim.GasDevice
	data, model string
	master      *sim.GasMaster
	api         *control.Client
}

func newDurableSite(t *testing.T, data string) *durableSite {
	t.Helper()
	dir := t.TempDir()
	s := &durableSite{t: t, device: startGasDevice(t), data: data, model: filepath.Join(dir, "gas.ckpt"), api: control.NewClient(data, "tester")}
	s.must(writeGasFiles(dir))
	return s
}

func (s *durableSite) must(err error) { s.t.Helper(); testenv.Must(s.t, err) }

func (s *durableSite) start(start func(*exec.Cmd) error) {
	s.t.Helper()
	s.runProcess = launchRun(s.t, start, "--listen", "127.0.0.1:0", "--device", s.device.Addr, "--mode", "enforce", "--model", s.model, "--data", s.data)
	master, err := sim.DialGas(s.addr, 1)
	s.must(err)
	s.master = master
	s.t.Cleanup(func() { _ = master.Close() })
}

func (s *durableSite) status() control.Status {
	s.t.Helper()
	status, err := control.GetStatus.Call(s.t.Context(), s.api, control.None{})
	s.must(err)
	return status
}

// judge sends a setpoint that is refused, and gives a verdict on the newest group.
func (s *durableSite) judge(ctx context.Context, setpoint uint16, label verdicts.Label) (control.Outcome, error) {
	_ = s.master.Tamper(sim.GasSetpoint, setpoint)
	groups, err := control.ListAlerts.Call(ctx, s.api, control.AlertQuery{})
	if err != nil || len(groups.Items) == 0 {
		return control.Outcome{}, errors.Join(err, errors.New("there is no alert"))
	}
	return control.GiveVerdict.Call(ctx, s.api, control.VerdictRequest{Label: label, Selection: verdicts.Selection{Group: groups.Items[0].ID}})
}

func TestKilledAtRandom(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s, random := newDurableSite(t, t.TempDir()), rand.New(rand.NewPCG(1, 2))
	var acknowledged []control.Outcome
	setpoint := uint16(1000)
	for kill := 0; ; kill++ {
		s.start((*exec.Cmd).Start)
		s.checkKept(acknowledged)
		if kill == *kills {
			break
		}
		var working sync.WaitGroup
		first := make(chan struct{}, 1)
		working.Go(func() {
			defer close(first)
			for {
				setpoint += 10
				outcome, err := s.judge(t.Context(), setpoint, []verdicts.Label{verdicts.Normal, verdicts.Attack}[setpoint/10%2])
				if err != nil {
					return
				}
				if acknowledged = append(acknowledged, outcome); len(first) == 0 {
					first <- struct{}{}
				}
			}
		})
		if kill%2 == 0 { // so that a slow machine acknowledges some too
			<-first
		}
		time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
		s.signal(t, syscall.SIGKILL)
		_ = s.cmd.Wait() // it tells of the kill
		working.Wait()
	}
	s.stop(t, syscall.SIGTERM)
	if t.Logf("%d kills, %d verdicts acknowledged", *kills, len(acknowledged)); len(acknowledged) < *kills/2 {
		t.Error("too few verdicts were acknowledged")
	}
}

func (s *durableSite) checkKept(acknowledged []control.Outcome) {
	s.t.Helper()
	stored, err := control.ListCheckpoints.Call(s.t.Context(), s.api, control.Page{Limit: 1000})
	s.must(err)
	_, _ = control.GetAlert.Call(s.t.Context(), s.api, control.ID{ID: 1}) // waits until the pool is open
	status := s.status()
	if len(status.Troubles) > 0 {
		s.t.Fatalf("after a kill: %q", status.Troubles)
	}
	for _, o := range acknowledged {
		if !slices.Contains(status.Checkpoint.Verdicts, o.Verdict.ID) {
			s.t.Fatalf("verdict %d is lost", o.Verdict.ID)
		}
		const retained = 50
		kept := slices.ContainsFunc(stored.Items, func(e checkpoints.Entry) bool { return e.Number == o.Checkpoint })
		if !kept && o.Checkpoint+retained > status.Checkpoint.Number {
			s.t.Fatalf("checkpoint %d is lost", o.Checkpoint)
		}
	}
}

// A power cut loses what is not synced, which no kill shows. So this reads the
// gateway's system calls.
func TestSyncedBeforeAcknowledged(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	strace, trace := testenv.Program(t, "strace"), filepath.Join(t.TempDir(), "trace")
	if exec.Command(strace, "-o", trace, "true").Run() != nil {
		testenv.Missing(t, "needs leave to trace a process")
	}
	s := newDurableSite(t, t.TempDir())
	s.start(func(cmd *exec.Cmd) error {
		cmd.Args = append([]string{strace, "-Dfy", "--seccomp-bpf", "-e", "trace=fsync,write,/^rename", "-o", trace, cmd.Path}, cmd.Args[1:]...)
		cmd.Path = strace
		return cmd.Start()
	})
	_, err := s.judge(t.Context(), 800, verdicts.Normal)
	s.must(err)
	_, err = control.SetMode.Call(t.Context(), s.api, control.ModeChange{Mode: policy.Monitor})
	s.must(err)
	_, err = control.RollBack.Call(t.Context(), s.api, control.ID{ID: 1})
	s.must(err)
	s.stop(t, syscall.SIGTERM)

	calls, err := os.ReadFile(trace)
	s.must(err)
	replaced := func(folder, name string) string {
		return fmt.Sprintf(`(?s)fsync\(\d+<[^>]*%[1]s/\.%[2]s.*rename[^\n]*%[1]s/%[2]s".*fsync\(\d+<[^>]*%[1]s>`, folder, name)
	}
	const audited = `fsync\(\d+<[^>]*audit.jsonl`
	beforeAnswers := strings.Split(string(calls), "HTTP/1.1 200")
	for answer, wanted := range map[int][]string{
		1: {replaced("verdicts", "00000001.json.gz"), replaced("checkpoints", "00000002.ckpt"), audited},
		2: {replaced(filepath.Base(s.data), "mode.jsonl"), audited},
		3: {replaced("verdicts", "00000001.json.gz"), replaced("checkpoints", `\d+.ckpt`), audited},
	} {
		for _, pattern := range wanted {
			if !regexp.MustCompile(pattern).MatchString(beforeAnswers[answer]) {
				t.Errorf("answer %d did not follow %s:\n%s", answer, pattern, beforeAnswers[answer])
			}
		}
	}
}

func TestFullDisk(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	testenv.Root(t)
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=160m"); err != nil {
		testenv.Missing(t, "needs to mount a small disk: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	s := newDurableSite(t, filepath.Join(disk, "data"))
	judgesAndForwards := func() {
		t.Helper()
		s.device.TakeLog()
		for range 3000 {
			_ = s.master.Tamper(sim.GasSetpoint, 5000)
		}
		if _, err := s.master.ReadRegisters(sim.GasPressure, 3, 0); err != nil && s.status().Mode == policy.Monitor || s.status().Flagged < 3000 {
			t.Fatalf("%v, with %+v", err, s.status())
		}
	}
	s.start((*exec.Cmd).Start)
	_, err := s.judge(t.Context(), 800, verdicts.Normal)
	s.must(err)

	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 160<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if judgesAndForwards(); len(s.device.TakeLog()) > 1 {
			t.Error("an attack arrived")
		}
		s.await(t, "the disk is full")
		if _, err := s.judge(t.Context(), 5000, verdicts.Attack); err == nil || !strings.Contains(err.Error(), "no space left") {
			t.Errorf("a verdict on a full disk gave %v", err)
		}
		s.signal(t, end)
		if err := s.cmd.Wait(); err != nil && end == syscall.SIGTERM {
			t.Errorf("stopping gave %v", err)
		}
		s.start((*exec.Cmd).Start)
	}
	_, err = control.SetMode.Call(t.Context(), s.api, control.ModeChange{Mode: policy.Monitor})
	s.must(err)
	if judgesAndForwards(); len(s.device.TakeLog()) != 3001 {
		t.Error("monitor mode did not forward everything")
	}
	s.await(t, "the disk is full")
	if troubles := s.status().Troubles; !strings.Contains(fmt.Sprint(troubles), "make room") {
		t.Errorf("the status says %q", troubles)
	}

	s.must(os.Remove(filler))
	s.await(t, "being stored again")
	_, err = s.judge(t.Context(), 5000, verdicts.Attack)
	s.must(err)
	s.stop(t, syscall.SIGTERM)
	s.start((*exec.Cmd).Start)
	if status := s.status(); status.Mode != policy.Monitor || len(status.Checkpoint.Verdicts) != 2 || len(status.Troubles) > 0 {
		t.Errorf("at last the status is %+v", status)
	}
	s.stop(t, syscall.SIGTERM)
}
