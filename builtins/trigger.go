package builtins

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// A trigger says when a server starts a workflow. Only the server reads a cron
// expression, so that no other program links a parser for it.
type trigger struct {
	immutable
	engine.Trigger
}

func (*trigger) Type() string   { return "trigger" }
func (*trigger) String() string { return "<trigger>" }

func scheduleFunc() *script.Builtin {
	return script.Func("schedule",
		"Returns a trigger that has `starflow serve` start the workflow once for each wall-clock time that matches. "+
			"If the workflow declares the variable `scheduled_time`, it gets that time as text.", newSchedule,
		script.Required("cron", "Minute, hour, day of the month, month and day of the week, or a name such as `@daily`. "+
			"A sixth field in front gives the second."),
		script.Optional("tz", starlark.String("UTC"), "The time zone, such as `Europe/Berlin`."),
		script.Optional("catch_up", starlark.String("latest"), "Which missed times still run: `latest`, `all` or `none`."))
}

func newSchedule(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	fields := strings.Fields(args.String("cron"))
	isName := len(fields) == 1 && strings.HasPrefix(fields[0], "@")
	if !isName && len(fields) != 5 && len(fields) != 6 {
		args.Reject("cron", errors.New(`want five fields, as in "0 2 * * *", or a name such as "@daily"`))
	}
	args.Choice("catch_up", "latest", "all", "none")
	schedule := engine.Trigger{Cron: strings.Join(fields, " "), Zone: args.String("tz"), CatchUp: args.String("catch_up")}
	return &trigger{Trigger: schedule}, nil
}

func webhookFunc() *script.Builtin {
	return script.Func("webhook",
		"Returns a trigger that has `starflow serve` start the workflow for each signed `POST /hooks/WORKFLOW`. "+
			"The body is the input.", newWebhook,
		script.Required("key", "The `secret(…)` that deliveries are signed with, as Standard Webhooks or GitHub does."))
}

func newWebhook(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	key := script.As[value.Secret](args, "key", `a secret, such as secret("HOOK_KEY")`)
	return &trigger{Trigger: engine.Trigger{Secret: key.Name}}, nil
}

func triggersArg(args *script.Args) []engine.Trigger {
	list := script.As[starlark.Sequence](args, "triggers", "list")
	if list == nil {
		return nil
	}
	var triggers []engine.Trigger
	for element := range starlark.Elements(list) {
		given, ok := element.(*trigger)
		if !ok {
			args.Reject("triggers", fmt.Errorf("got %s in the list, want schedule(…) or webhook(…)", element.Type()))
			return nil
		}
		isSame := func(other engine.Trigger) bool { return other.Cron == given.Cron && other.Zone == given.Zone }
		if given.Cron != "" && slices.ContainsFunc(triggers, isSame) {
			args.Reject("triggers", fmt.Errorf("the schedule %q comes twice", given.Cron))
		}
		triggers = append(triggers, given.Trigger)
	}
	return triggers
}
