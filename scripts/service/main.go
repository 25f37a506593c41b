// Service is an HTTP service that runs its customers' scripts, isolated.
//
//	go run ./scripts/service
//	curl -H 'Customer: ada' --data-binary 'main = workflow([lambda ctx: 2 * price(ctx.input)])' 'localhost:8080/run?input=tea'
//
// It trusts the Customer header, so it belongs behind a gateway that sets it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/starflow-lang/starflow"
)

func main() {
	starflow.ServeIsolated()
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	runs := flag.Int("runs", 32, "the most scripts that run at once")
	flag.Parse()
	server := &http.Server{
		Addr:         *address,
		Handler:      newService(*runs),
		ReadTimeout:  10 * time.Second,
		WriteTimeout: time.Minute,
	}
	log.Print("serving on ", *address)
	log.Fatal(server.ListenAndServe())
}

const (
	maxScript  = 256 << 10
	maxPrinted = 64 << 10
)

// prices is a made-up catalogue, in cents.
var prices = map[string]int{"tea": 350, "coffee": 420, "cocoa": 390}

// A service keeps each customer's balance, which their scripts can add to.
type service struct {
	slots chan struct{}

	mu   sync.Mutex
	owed map[string]int
}

func newService(runs int) http.Handler {
	s := &service{slots: make(chan struct{}, runs), owed: map[string]int{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /run", s.run)
	return routes
}

type customerKey struct{}

func price(item string) (int, error) {
	if cents, sold := prices[item]; sold {
		return cents, nil
	}
	return 0, starflow.Permanent(fmt.Errorf("%.40q is not in the catalogue", item))
}

// buy returns what the customer now owes. A script cannot choose the customer.
func (s *service) buy(ctx context.Context, item string) (int, error) {
	cents, err := price(item)
	customer := ctx.Value(customerKey{}).(string)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owed[customer] += cents
	return s.owed[customer], err
}

// A reply has a result if the script's workflow began, and otherwise an error.
type reply struct {
	Result  *starflow.Result `json:"result,omitempty"`
	Error   string           `json:"error,omitempty"`
	Printed string           `json:"printed,omitempty"`
}

func (r *reply) print(line string) {
	line += "\n"
	room := maxPrinted - len(r.Printed)
	r.Printed += line[:min(len(line), room)]
}

func (r *reply) send(w http.ResponseWriter, status int, err error) {
	if err != nil {
		r.Error = err.Error()
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(r); err != nil {
		log.Print("replying: ", err)
	}
}

func (s *service) run(w http.ResponseWriter, request *http.Request) {
	var r reply
	customer := request.Header.Get("Customer")
	if customer == "" {
		r.send(w, http.StatusUnauthorized, errors.New("the Customer header is missing"))
		return
	}
	script, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxScript))
	if err != nil {
		r.send(w, http.StatusBadRequest, fmt.Errorf("reading a script of at most %d bytes: %w", maxScript, err))
		return
	}
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	default:
		r.send(w, http.StatusServiceUnavailable, errors.New("too many scripts are running: try again"))
		return
	}

	ctx := context.WithValue(request.Context(), customerKey{}, customer) // it ends if the client leaves
	prog, err := starflow.Compile("flow.star", script,
		starflow.Isolated(starflow.Isolation{Memory: 64 << 20, Deadline: 20 * time.Second}),
		starflow.WithContext(ctx), starflow.Print(r.print), starflow.Func("price", price), starflow.Func("buy", s.buy),
		starflow.OnStart(func(run starflow.RunInfo) error {
			if run.ByScript {
				return errors.New("the service starts the workflow: name it main, and remove the call of start()")
			}
			return nil
		}))
	if err != nil {
		r.send(w, http.StatusUnprocessableEntity, err)
		return
	}
	defer prog.Close()
	var options []starflow.RunOption
	if query := request.URL.Query(); query.Has("input") {
		options = append(options, starflow.Input(query.Get("input")))
	}
	result, err := prog.Run(ctx, options...)
	if errors.Is(err, starflow.ErrRefused) {
		r.send(w, http.StatusUnprocessableEntity, err)
		return
	}
	r.Result = result
	r.send(w, http.StatusOK, nil)
}
