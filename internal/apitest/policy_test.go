package apitest_test

import (
	"context"
	"testing"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/policytest"
)

func TestPolicies(t *testing.T) {
	policytest.Run(t, policytest.Host{Execute: func(ctx context.Context, t *testing.T, job policytest.Job) policytest.Outcome {
		options := []starflow.Option{starflow.AllowFiles(job.Folder)}
		for name, fn := range job.Functions {
			options = append(options, starflow.Func(name, fn))
		}
		result, _ := compile(t, job.Source, options...).Run(ctx)
		return policytest.Outcome{JSON: resultJSON(t, result), History: len(result.History())}
	}})
}
