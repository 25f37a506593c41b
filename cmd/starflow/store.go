package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/engine/journal"
)

// userStore returns the user's store, which opens when it is first used.
func userStore() (*journal.Store, error) {
	home, err := cli.Home()
	if err != nil {
		return nil, err
	}
	retention, err := userRetention()
	if err != nil {
		return nil, err
	}
	options := []journal.Option{journal.Keep(retention)}
	switch sync := os.Getenv("STARFLOW_SYNC"); strings.ToLower(sync) {
	case "full":
		options = append(options, journal.SyncFull())
	case "", "normal":
	default:
		return nil, fmt.Errorf("STARFLOW_SYNC: got %q, want normal or full", sync)
	}
	return journal.New(home, options...), nil
}

func userRetention() (journal.Retention, error) {
	retention := journal.DefaultRetention()
	switch text := os.Getenv("STARFLOW_KEEP"); text {
	case "":
	case "forever":
		retention = journal.Retention{}
	default:
		var err error
		if retention.Age, err = parseAge(text); err != nil {
			return retention, fmt.Errorf("STARFLOW_KEEP: %w, or forever", err)
		}
	}
	return retention, nil
}

// parseAge never returns zero, which would bound nothing.
func parseAge(text string) (time.Duration, error) {
	const day, mostDays = 24 * time.Hour, 100_000
	age, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days float64
		if days, err = strconv.ParseFloat(number, 64); days >= 0 {
			age = time.Duration(min(days, mostDays) * float64(day))
		} else {
			age = -1
		}
	}
	if err != nil || age < 0 {
		return 0, fmt.Errorf("got %q, want an age such as 30d, 12h or 90m", text)
	}
	return max(age, 1), nil
}

// withStore returns a command's RunE that has the user's store at hand.
func withStore(run func(store *journal.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		store, err := userStore()
		if err != nil {
			return err
		}
		defer store.Close()
		return adviseOnStore(run(store, args), false)
	}
}

// adviseOnStore adds to an error of the store's what can be done about it.
func adviseOnStore(err error, canDoWithout bool) error {
	if _, ofStore := errors.AsType[*journal.Error](err); !ofStore {
		return err
	}
	advice := "set STARFLOW_HOME to another folder"
	switch {
	case errors.Is(err, journal.ErrFull):
		advice = "free some space, as with starflow runs prune --keep N, or " + advice
	case errors.Is(err, journal.ErrNewer):
		advice = "use the newer starflow, or " + advice
	case errors.Is(err, journal.ErrDamaged):
		advice = "nothing was changed; move the folder aside to start a new store, or " + advice
	}
	if canDoWithout {
		advice += "; --no-store runs without one"
	}
	return fmt.Errorf("%w\nhint: %s", err, advice)
}
