package engine

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Usage counts the tokens of model requests, and what they cost.
type Usage struct {
	PromptTokens     int
	CompletionTokens int
	TotalTokens      int

	// Shares holds each model's share, for [Usage.ByModel] to unpack. As text, it keeps
	// a Usage small and comparable, since every step has one.
	Shares string
}

// ModelUsage is one model's share of a [Usage].
type ModelUsage struct {
	Model            string
	PromptTokens     int
	CompletionTokens int
	TotalTokens      int
	// CachedTokens is how many of the prompts' tokens the server read from its own cache.
	CachedTokens int
	// Dollars is the cost of the replies that have one. Unpriced says that others have none.
	Dollars  float64
	Unpriced bool
}

// UsageOf returns the usage of one model alone.
func UsageOf(share ModelUsage) Usage {
	return Usage{
		PromptTokens:     share.PromptTokens,
		CompletionTokens: share.CompletionTokens,
		TotalTokens:      share.TotalTokens,
		Shares:           packModels([]ModelUsage{share}),
	}
}

// IsZero reports whether nothing was spent.
func (u *Usage) IsZero() bool {
	return u.PromptTokens|u.CompletionTokens|u.TotalTokens|len(u.Shares) == 0
}

// Add adds more to u.
func (u *Usage) Add(more Usage) { u.addFrom(&more) }

// addFrom is Add without the copy, which shows in the cost of a step.
func (u *Usage) addFrom(more *Usage) {
	if !more.IsZero() {
		u.add(more)
	}
}

func (u *Usage) add(more *Usage) {
	u.PromptTokens += more.PromptTokens
	u.CompletionTokens += more.CompletionTokens
	u.TotalTokens += more.TotalTokens
	if u.Shares == "" || more.Shares == "" {
		u.Shares += more.Shares
		return
	}
	shares := u.ByModel()
	for _, added := range more.ByModel() {
		at, found := slices.BinarySearchFunc(shares, added, func(a, b ModelUsage) int {
			return strings.Compare(a.Model, b.Model)
		})
		if !found {
			shares = slices.Insert(shares, at, ModelUsage{Model: added.Model})
		}
		shares[at].add(added)
	}
	u.Shares = packModels(shares)
}

func (m *ModelUsage) add(more ModelUsage) {
	m.PromptTokens += more.PromptTokens
	m.CompletionTokens += more.CompletionTokens
	m.TotalTokens += more.TotalTokens
	m.CachedTokens += more.CachedTokens
	m.Dollars = float64(Nanodollars(m.Dollars)+Nanodollars(more.Dollars)) / nanosPerDollar
	m.Unpriced = m.Unpriced || more.Unpriced
}

// ByModel returns each model's share, in the order of their names.
func (u Usage) ByModel() []ModelUsage {
	shares, _ := unpackModels([]byte(u.Shares)) // Tokens with no share have no price.
	return shares
}

// sum adds up the shares. Tokens that belong to none have no price.
func (u Usage) sum() ModelUsage {
	var sum ModelUsage
	for _, share := range u.ByModel() {
		sum.add(share)
	}
	sum.Unpriced = sum.Unpriced || sum.TotalTokens < u.TotalTokens
	sum.PromptTokens = u.PromptTokens
	sum.CompletionTokens = u.CompletionTokens
	sum.TotalTokens = u.TotalTokens
	return sum
}

// CachedTokens returns how many of the prompts' tokens the servers read from their own caches.
func (u Usage) CachedTokens() int { return u.sum().CachedTokens }

// Cost returns the cost in US dollars. Unless it is known, that is only the cost
// of the replies that have one.
func (u Usage) Cost() (dollars float64, known bool) {
	sum := u.sum()
	return sum.Dollars, !sum.Unpriced
}

const nanosPerDollar = 1e9

// Nanodollars returns an amount in the unit in which costs are added up, so that their order does not matter.
func Nanodollars(dollars float64) int64 {
	const most = 1e9 // No sum of a few such amounts overflows.
	if !(dollars > 0) {
		return 0
	}
	return int64(math.Round(min(dollars, most) * nanosPerDollar))
}

// FormatDollars returns an amount in cents, or with two figures if it is smaller than ten of those.
func FormatDollars(dollars float64) string {
	digits := 2
	if dollars > 0 {
		digits = max(digits, 1-int(math.Floor(math.Log10(dollars))))
	}
	return "$" + strconv.FormatFloat(dollars, 'f', digits, 64)
}

// Describe returns text such as "1,200 tokens, $0.030", or "" if no tokens were spent.
func (u Usage) Describe() string { return u.sum().Describe() }

// Describe is like [Usage.Describe].
func (m ModelUsage) Describe() string {
	if m.TotalTokens == 0 {
		return ""
	}
	text := withCommas(m.TotalTokens) + " token"
	if m.TotalTokens != 1 {
		text += "s"
	}
	if m.CachedTokens > 0 {
		text += ", " + withCommas(m.CachedTokens) + " of them cached"
	}
	if !m.Unpriced {
		text += ", " + FormatDollars(m.Dollars)
	}
	return text
}

func withCommas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}

// usageJSON is a usage, or a model's share, as results show it.
type usageJSON struct {
	PromptTokens     int                  `json:"prompt_tokens"`
	CompletionTokens int                  `json:"completion_tokens"`
	TotalTokens      int                  `json:"total_tokens"`
	CachedTokens     int                  `json:"cached_tokens"`
	Cost             *float64             `json:"cost"`
	Models           map[string]usageJSON `json:"models,omitempty"`
}

func (m ModelUsage) asJSON() usageJSON {
	shown := usageJSON{
		PromptTokens:     m.PromptTokens,
		CompletionTokens: m.CompletionTokens,
		TotalTokens:      m.TotalTokens,
		CachedTokens:     m.CachedTokens,
	}
	if !m.Unpriced {
		shown.Cost = &m.Dollars
	}
	return shown
}

// MarshalJSON gives the counts of tokens, the cost or null, and under "models" the same for each model.
func (u Usage) MarshalJSON() ([]byte, error) {
	shown := u.sum().asJSON()
	shown.Models = map[string]usageJSON{}
	for _, share := range u.ByModel() {
		shown.Models[share.Model] = share.asJSON()
	}
	return json.Marshal(shown)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (u *Usage) UnmarshalJSON(text []byte) error {
	var shown usageJSON
	if err := json.Unmarshal(text, &shown); err != nil {
		return err
	}
	var shares []ModelUsage
	for _, name := range slices.Sorted(maps.Keys(shown.Models)) {
		of := shown.Models[name]
		share := ModelUsage{
			Model:            name,
			PromptTokens:     of.PromptTokens,
			CompletionTokens: of.CompletionTokens,
			TotalTokens:      of.TotalTokens,
			CachedTokens:     of.CachedTokens,
			Unpriced:         of.Cost == nil,
		}
		if of.Cost != nil {
			share.Dollars = *of.Cost
		}
		shares = append(shares, share)
	}
	*u = Usage{shown.PromptTokens, shown.CompletionTokens, shown.TotalTokens, packModels(shares)}
	return nil
}

// Pack gives the form that stores keep: the three counts as unsigned
// varints, and then the shares. A zero Usage has no bytes.
func (u Usage) Pack() []byte {
	if u.IsZero() {
		return nil
	}
	return append(appendCounts(nil, u.PromptTokens, u.CompletionTokens, u.TotalTokens), u.Shares...)
}

var errMalformedUsage = errors.New("a count of tokens is malformed")

// Unpack reads what Pack wrote.
func (u *Usage) Unpack(data []byte) error {
	*u = Usage{}
	if len(data) == 0 {
		return nil
	}
	data, err := readCounts(data, &u.PromptTokens, &u.CompletionTokens, &u.TotalTokens)
	if err == nil {
		_, err = unpackModels(data)
	}
	if err == nil {
		u.Shares = string(data)
	}
	return err
}

// packModels writes, for each share, its four counts, whether it is unpriced, the
// length of its name, its name, and its nanodollars in 8 bytes.
func packModels(shares []ModelUsage) string {
	var data []byte
	for _, m := range shares {
		unpriced := 0
		if m.Unpriced {
			unpriced = 1
		}
		data = appendCounts(data, m.PromptTokens, m.CompletionTokens, m.TotalTokens, m.CachedTokens, unpriced, len(m.Model))
		data = append(data, m.Model...)
		data = binary.LittleEndian.AppendUint64(data, uint64(Nanodollars(m.Dollars)))
	}
	return string(data)
}

func unpackModels(data []byte) (shares []ModelUsage, err error) {
	const costSize = 8
	for len(data) > 0 {
		var m ModelUsage
		var unpriced, length int
		data, err = readCounts(data,
			&m.PromptTokens, &m.CompletionTokens, &m.TotalTokens, &m.CachedTokens, &unpriced, &length)
		if err != nil || length < 0 || length > len(data)-costSize {
			return nil, errMalformedUsage
		}
		m.Unpriced = unpriced != 0
		m.Model = string(data[:length])
		m.Dollars = float64(binary.LittleEndian.Uint64(data[length:])) / nanosPerDollar
		data = data[length+costSize:]
		shares = append(shares, m)
	}
	return shares, nil
}

func appendCounts(data []byte, counts ...int) []byte {
	for _, count := range counts {
		data = binary.AppendUvarint(data, uint64(count))
	}
	return data
}

func readCounts(data []byte, counts ...*int) (rest []byte, err error) {
	for _, count := range counts {
		n, size := binary.Uvarint(data)
		if size <= 0 {
			return nil, errMalformedUsage
		}
		*count = int(n)
		data = data[size:]
	}
	return data, nil
}
