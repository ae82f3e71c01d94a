package container

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/logs"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

var (
	statsRoute = op.OnHost("GET", "/ws/containers/{id}/stats")
)

// samplePatience is ample for Docker, which sends a sample each second.
const samplePatience = 5 * time.Second

type cpuSample struct {
	Usage struct {
		Total float64 `json:"total_usage"`
	} `json:"cpu_usage"`
	System float64 `json:"system_cpu_usage"`
	Cores  float64 `json:"online_cpus"`
}

type statsSample struct {
	CPU    cpuSample `json:"cpu_stats"`
	Before cpuSample `json:"precpu_stats"`
	Memory struct {
		Usage uint64 `json:"usage"`
		Limit uint64 `json:"limit"`
		Stats struct {
			CacheV1 uint64 `json:"total_inactive_file"`
			CacheV2 uint64 `json:"inactive_file"`
		} `json:"stats"`
	} `json:"memory_stats"`
	Pids struct {
		Current int `json:"current"`
	} `json:"pids_stats"`
}

type containerUsage struct {
	inventory.ContainerState
	// CPUPercent is of one core, and Memory leaves out the file cache, as in docker stats.
	CPUPercent  float64 `json:"cpuPercent"`
	Memory      uint64  `json:"memoryBytes"`
	MemoryLimit uint64  `json:"memoryLimitBytes"`
	Processes   int     `json:"processes"`
}

func containerStats(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (any, error) {
	if ref == "" {
		counts, err := op.GetRecord[struct {
			Running int `json:"runningContainers"`
			Stopped int `json:"stoppedContainers"`
			Total   int `json:"totalContainers"`
		}](ctx, s, inventory.CountContainersRoute.At(s.Env.ID))
		return op.Detail{Short: counts.Value, Whole: counts.Whole}, err
	}
	found, err := inventory.FindContainer(ctx, s, ref)
	c := found.Value
	if err != nil || c.State.Status != "running" {
		return c.Summary(), err
	}
	socket, err := s.Arcane.Dial(ctx, statsRoute.At(s.Env.ID, c.ID))
	if err != nil {
		return nil, err
	}
	defer socket.Close()

	// The first sample has nothing to measure the CPU against.
	for range 3 {
		frame, err := logs.NextWithin(ctx, socket, samplePatience)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		var sample statsSample
		if json.Unmarshal(frame, &sample) == nil && sample.Before.System > 0 && sample.CPU.System > sample.Before.System {
			return op.Detail{Short: sample.usage(c), Whole: frame}, nil
		}
	}
	return nil, arcane.Errorf(arcane.UpstreamError, "Arcane sent no usable sample for %s", c.Name).Suggest("It may have stopped.", s.NextCall("container.get", c.Name))
}

func (sample statsSample) usage(c inventory.Container) containerUsage {
	share := (sample.CPU.Usage.Total - sample.Before.Usage.Total) / (sample.CPU.System - sample.Before.System)
	memory := sample.Memory
	return containerUsage{
		ContainerState: c.Summary(), CPUPercent: math.Round(max(share, 0)*max(sample.CPU.Cores, 1)*1000) / 10,
		Memory: memory.Usage - min(cmp.Or(memory.Stats.CacheV1, memory.Stats.CacheV2), memory.Usage), MemoryLimit: memory.Limit, Processes: sample.Pids.Current,
	}
}
