package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Home returns the folder for the store and the history: $STARFLOW_HOME, or else
// "starflow" in the user's state folder. It may not exist yet. A caller that
// creates it must make it readable by the user alone.
func Home() (string, error) {
	if home := os.Getenv("STARFLOW_HOME"); home != "" {
		return home, nil
	}
	state, err := stateFolder()
	if err != nil {
		return "", fmt.Errorf("%w: set STARFLOW_HOME to a folder", err)
	}
	return filepath.Join(state, "starflow"), nil
}

func stateFolder() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return state, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
