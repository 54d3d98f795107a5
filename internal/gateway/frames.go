package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"icsdqn/internal/alerts"
	"icsdqn/internal/bridge"
	"icsdqn/internal/control"
	"icsdqn/internal/disk"
	"icsdqn/record"
)

const (
	framesFolder = "frames"
	framesAround = 200
	keptPcaps    = 100
	// framesWait lets an alert reach its group, and later frames the Recorder.
	framesWait = 200 * time.Millisecond
	// pcapsAtOnce bounds the work that a flood of new kinds can cause.
	pcapsAtOnce = 4
)

// frames keeps the EtherCAT frames around the first alert of each group.
type frames struct {
	*bridge.Recorder
	dir  string
	news chan struct{} // holds at most one signal
}

func newFrames(guard bridge.Inspector, data string) *frames {
	return &frames{bridge.NewRecorder(guard), filepath.Join(data, framesFolder), make(chan struct{}, 1)}
}

// path sorts as the groups' IDs do.
func (f *frames) path(group uint64) string {
	return filepath.Join(f.dir, fmt.Sprintf("%012d.pcap", group))
}

func (g *Gateway) keepFrames(ctx context.Context) {
	f, api := g.motion.frames, control.Direct(&g.api)
	if f == nil {
		return
	}
	for since := (time.Time{}); ; {
		select {
		case <-ctx.Done():
			return
		case <-f.news:
			time.Sleep(framesWait)
		}
		query := control.AlertQuery{Filter: alerts.Filter{Since: since}, Page: control.Page{Limit: 1000}}
		groups, err := control.ListAlerts.Call(context.WithoutCancel(ctx), api, query)
		saved := 0
		for _, group := range groups.Items {
			if group.Op.Protocol == record.EtherCAT && !group.First.Before(query.Since) && saved < pcapsAtOnce {
				if saved++; !group.First.Before(since) {
					since = group.First.Add(time.Nanosecond)
				}
				err = errors.Join(err, f.save(&group))
			}
		}
		if err != nil {
			g.log.Warn("the frames around an alert were not saved", "error", err)
		}
	}
}

func (f *frames) save(group *alerts.Group) error {
	pcap, err := f.Pcap(group.First, framesAround)
	if pcap == nil {
		return err
	}
	if err := errors.Join(err, disk.MakeFolder(f.dir), disk.Write(f.path(group.ID), pcap)); err != nil {
		return err
	}
	names, err := disk.List(f.dir)
	for _, name := range names[:max(len(names)-keptPcaps, 0)] {
		err = errors.Join(err, os.Remove(filepath.Join(f.dir, name)))
	}
	return err
}

func (g *Gateway) getFrames(_ context.Context, group control.ID) (frames control.Frames, err error) {
	if f := g.motion.frames; f != nil {
		if frames.Pcap, err = os.ReadFile(f.path(group.ID)); !errors.Is(err, fs.ErrNotExist) {
			return frames, err
		}
	}
	return frames, control.NotFound("the frames around this alert are not kept; its traffic can be had as CSV")
}
