package policy

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/policy/internal/plan"
)

type planPreview struct {
	Plan  string        `json:"plan,omitempty"`
	Title string        `json:"title,omitempty"`
	Steps []stepPreview `json:"steps"`
}

type stepPreview struct {
	Step int `json:"step"`
	// Already is the status of a step that will not run again.
	Already plan.Status `json:"already,omitempty"`
	// Target is the step's id as it was given, where its own preview does not name it.
	Target    string         `json:"target,omitempty"`
	Params    jsontext.Value `json:"params,omitempty"`
	DependsOn []int          `json:"dependsOn,omitempty"`
	Caveat    string         `json:"caveat,omitempty"`
	// Check is the project that must pass project.check afterwards.
	Check   string `json:"check,omitempty"`
	preview `json:",embed"`
}

func (p *planRun) preview() (preview, error) {
	own := planPreview{Plan: p.record.ID, Title: p.record.Title}
	for i, planned := range p.planned {
		stored := p.record.Steps[i]
		out := stepPreview{Step: i + 1, DependsOn: planned.dependsOn, preview: preview{Operation: stored.Operation, Env: stored.EnvID}}
		if stored.Check != nil {
			out.Check = stored.Check.Project
		}
		switch {
		case planned.step == nil:
			out.Already, out.Target = stored.Status, stored.ID
		case !planned.isWrite():
			out.Target = stored.ID
		case planned.obstacle != "":
			out.Target, out.Params = stored.ID, planned.in.Params()
			out.Caveat = "This cannot be previewed until the steps that it depends on have run: " + planned.obstacle
		default:
			var err error
			if out.preview, err = planned.preview(); err != nil {
				return preview{}, p.inStep(i+1, err)
			}
			if planned.dependsOn != nil {
				out.Caveat = "This shows things as they are now, before the steps that it depends on have run."
			}
		}
		own.Steps = append(own.Steps, out)
	}
	return preview{Operation: p.asked.op.Name, Risks: p.asked.change.Risks, Own: object(own)}, nil
}
