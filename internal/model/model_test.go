package model

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

var (
	firstSeed = flag.Uint64("model.first", 0, "the first program's seed")
	seeds     = flag.Uint64("model.seeds", 18, "how many programs to run, besides the telling ones")
)

// tellingSeeds have found faults. A change to the generator gives them other programs.
var tellingSeeds = []uint64{24, 30, 64, 162, 203, 218, 225, 300, 335, 401, 417}

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestRandomPrograms(t *testing.T) {
	url := pgtest.URL(t)
	admin := check.Conn(t, url)
	all := slices.Clone(tellingSeeds)
	for i := range *seeds {
		all = append(all, *firstSeed+i)
	}
	for _, seed := range all {
		poolSize, cache := int(seed%3), []int{256, 2, 0}[seed/3%3]
		try := func(steps []step) mismatch { return execute(t, admin, url, poolSize, cache, steps) }
		steps := generate(seed)
		if fault := try(steps); fault != "" {
			steps = shrink(steps, func(steps []step) bool {
				found := try(steps)
				if found != "" {
					fault = found
				}
				return found != ""
			})
			t.Errorf("seed %d, pool_size=%d, statement_cache=%d: %s\n%s", seed, poolSize, cache, fault, format(steps, ""))
		}
	}
}

// execute runs a program on a fresh schema. A poolSize of 0 means a lone connection.
func execute(t *testing.T, admin *pglean.Conn, url string, poolSize, cache int, steps []step) (fault mismatch) {
	check.Exec(t, admin, schema)
	r := &run{t: t, admin: admin, model: model{state: state{typeOfA: "bigint"}, typeOfShape: "bigint"}}
	r.resetSession()
	config := check.Config(t, fmt.Sprintf("%s&TimeZone=UTC&search_path=a&pool_size=%d&statement_cache=%d&model.cache=%[3]d", url, max(poolSize, 1), cache))
	config.OnNotice = func(notice *pglean.Error) {
		if notice.Message == "hanging" {
			r.cancel()
		}
	}
	var q interface {
		pglean.Querier
		Close() error
	}
	var err error
	if poolSize == 0 {
		r.lone, err = pglean.ConnectConfig(t.Context(), config)
		q = r.lone
	} else {
		q, err = pglean.OpenConfig(t.Context(), config)
	}
	check.OK(t, err)
	defer func() {
		check.OK(t, q.Close())
		p := recover()
		if fault, _ = p.(mismatch); fault == "" && p != nil {
			panic(p)
		}
	}()
	r.steps(q, steps)
	expectRows("the committed ledger", []any{check.One[string](t, admin, readLedger)}, []any{r.ledger})
	return ""
}
