package steward

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"icsdqn/checkpoints"
	"icsdqn/internal/control"
	"icsdqn/internal/disk"
	"icsdqn/internal/verdicts"
	"icsdqn/policy"
	"icsdqn/record"
)

const (
	// keptWindows counts entries: one as a window opens, and one as it ends.
	keptWindows    = 2000
	maxOpenWindows = 100
	longestWindow  = 24 * time.Hour
)

// windows is the change windows, as the disk and the forwarding path have them.
type windows struct {
	journal *disk.Journal[control.Window]
	open    atomic.Pointer[[]control.Window]
	arm     atomic.Pointer[policy.Pose] // only to tell which Records touch it
}

// all returns each window's latest entry, the newest window first.
func (ws *windows) all() []control.Window {
	all := ws.journal.Newest()
	slices.SortStableFunc(all, func(a, b control.Window) int { return int(b.ID) - int(a.ID) })
	return slices.CompactFunc(all, func(a, b control.Window) bool { return a.ID == b.ID })
}

func (ws *windows) refresh() {
	ws.open.Store(new(slices.DeleteFunc(ws.all(), func(w control.Window) bool { return !w.Until.After(time.Now()) })))
}

// put takes effect even on a full disk, where keepUp tries again, and tells.
func (ws *windows) put(w control.Window) {
	_ = ws.journal.Add(w)
	ws.refresh()
}

func (ws *windows) watchArm(c *checkpoints.Checkpoint) {
	var pose *policy.Pose
	if c != nil && c.Model.Arm != nil {
		pose = c.Model.Arm.NewPose()
	}
	ws.arm.Store(pose)
}

func (ws *windows) inScope(scope control.Scope, r *record.Record) bool {
	if scope.Client.IsValid() && scope.Client != r.Client || scope.Device.IsValid() && scope.Device != r.Device.Addr {
		return false
	}
	arm := ws.arm.Load()
	return !scope.Arm || r.Op.Protocol == record.EtherCAT || arm != nil && arm.Touches(r)
}

// changeWindows returns the windows with the verdicts that stand on them.
func (s *Steward) changeWindows() []control.Window {
	all := s.windows.all()
	for _, v := range s.verdicts.List() {
		if v.Selection.Window == 0 || v.State != verdicts.Standing {
			continue
		}
		if i := slices.IndexFunc(all, func(w control.Window) bool { return w.ID == v.Selection.Window }); i >= 0 {
			all[i].Decision, all[i].Verdict = v.Label, v.ID
		}
	}
	return all
}

func (s *Steward) window(id uint64) (control.Window, error) {
	for _, w := range s.changeWindows() {
		if w.ID == id {
			return w, nil
		}
	}
	return control.Window{}, control.NotFound("there is no change window %d; 'icsdqn window list' shows them", id)
}

func (s *Steward) openWindow(ctx context.Context, request control.WindowRequest) (control.Window, error) {
	return change(s, func(st state) (w control.Window, err error) {
		scope := request.Scope
		scope.Client, scope.Device = scope.Client.Unmap(), scope.Device.Unmap()
		s.windows.refresh()
		switch c := st.settings; {
		case scope == control.Scope{}:
			return w, control.Refuse("a change window is for a client, a device or the arm; name one, or use monitor mode")
		case request.Duration <= 0 || request.Duration > longestWindow:
			return w, control.Refuse("a change window lasts up to 24h; give a time such as 30m")
		case scope.Arm && c.EtherCAT == nil && s.windows.arm.Load() == nil:
			return w, control.Refuse("the gateway has no arm and no EtherCAT segment; name a client or a device")
		case scope.Device.IsValid() && len(c.Passive) == 0 && !slices.Contains(c.DeviceAddresses(), scope.Device):
			return w, control.Refuse("the gateway has no device at %s; choose from %v", scope.Device, c.DeviceAddresses())
		case len(*s.windows.open.Load()) >= maxOpenWindows:
			return w, control.Refuse("%d change windows are open; close some", maxOpenWindows)
		}
		if err := checkText(request.Note); err != nil {
			return w, err
		}
		now := time.Now().UTC()
		w = control.Window{ID: 1, Scope: scope, From: now, Until: now.Add(request.Duration), User: control.User(ctx), Note: request.Note}
		if all := s.windows.all(); len(all) > 0 {
			w.ID = all[0].ID + 1
		}
		s.windows.put(w)
		s.Audit(ctx, "window", w.ID, "opened for "+scope.String()+", for "+request.Duration.String())
		return w, nil
	})
}

func (s *Steward) closeWindow(ctx context.Context, id control.ID) (control.Window, error) {
	return change(s, func(state) (control.Window, error) {
		w, err := s.window(id.ID)
		if err == nil && w.Until.After(time.Now()) {
			w = s.endWindow(w, "")
			s.Audit(ctx, "window", w.ID, "closed")
		}
		return w, err
	})
}

// endWindow takes a decision only where no verdict holds it.
func (s *Steward) endWindow(w control.Window, decision verdicts.Label) control.Window {
	w.Until, w.Decision, w.Verdict = earlier(w.Until, time.Now().UTC()), decision, 0
	s.windows.put(w)
	return w
}
