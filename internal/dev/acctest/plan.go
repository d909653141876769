package acctest

import (
	"regexp"
	"strconv"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

// Actions maps the address of each managed resource that changes to "create", "update",
// "replace" or "delete".
type Actions map[string]string

// Plan is a saved plan.
type Plan struct {
	// Text is what the user sees.
	Text    string
	Actions Actions

	c *Case
}

// PlanFile is where Plan saves.
const PlanFile = "saved.tfplan"

// Plan makes and saves a plan.
func (c *Case) Plan(args ...string) Plan {
	c.t.Helper()
	plan, err := c.TryPlan(args...)
	fixture.OK(c.t, err)
	return plan
}

// TryPlan is Plan for one that may be refused.
func (c *Case) TryPlan(args ...string) (Plan, error) {
	c.t.Helper()
	text, err := c.Run(c.t.Context(), append([]string{"plan", "-out=" + PlanFile}, args...)...)
	if err != nil {
		return Plan{}, err
	}
	return Plan{c: c, Text: text, Actions: c.actionsIn(text)}, nil
}

var (
	announcement = regexp.MustCompile(`(?m)^  # (\S.*?) (?:is tainted, so (?:it )?)?(?:will|must) be (creat|updat|replac|destroy)ed\b`)
	totals       = regexp.MustCompile(`(?m)^Plan: (?:\d+ to import, )?(\d+) to add, (\d+) to change, (\d+) to destroy`)
	nothingToDo  = regexp.MustCompile(`(?m)^(No changes\.|Changes to Outputs:)`)
)

// actionsIn reads a plan's text, since `show -json` would cost half as much again as the plan. The totals prove that it has missed none.
func (c *Case) actionsIn(text string) Actions {
	c.t.Helper()
	actions, count := Actions{}, map[string]int{}
	for _, match := range announcement.FindAllStringSubmatch(text, -1) {
		action := map[string]string{"creat": "create", "updat": "update", "replac": "replace", "destroy": "delete"}[match[2]]
		actions[match[1]] = action
		count[action]++
	}
	var want [3]int
	if match := totals.FindStringSubmatch(text); match != nil {
		for i := range want {
			want[i] = fixture.Must(strconv.Atoi(match[i+1]))
		}
	} else if !nothingToDo.MatchString(text) {
		c.t.Fatalf("the plan has no totals:\n%s", text)
	}
	fixture.Equal(c.t, "the plan's totals", [3]int{count["create"] + count["replace"], count["update"], count["delete"] + count["replace"]}, want)
	return actions
}

// JSON is what `show -json` makes of the plan that was saved last.
func (p Plan) JSON() string {
	p.c.t.Helper()
	return p.c.Must("show", "-json", PlanFile)
}

// Does asserts that the plan does exactly this, and says each of the phrases.
func (p Plan) Does(want Actions, phrases ...string) Plan {
	p.c.t.Helper()
	fixture.Equal(p.c.t, "the plan's actions", p.Actions, want)
	fixture.Says(p.c.t, p.Text, phrases...)
	return p
}

// Apply applies the saved plan, and asserts that the next one is empty.
func (p Plan) Apply() {
	p.c.t.Helper()
	p.c.Must("apply", PlanFile)
	p.c.Settled()
}
