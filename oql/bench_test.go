package oql

import (
	"fmt"
	"testing"
)

func BenchmarkPriority(b *testing.B) {
	p, env := must(CompilePriority(expr("SUM(lines.amount * lines.price)"), orderType)), workloadEnv()
	b.ReportAllocs()
	for b.Loop() {
		must(p.Eval(env))
	}
}

func BenchmarkFilter(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			f, env := must(CompileFilter([]*Expr{w.sp}, orderType)), workloadEnv()
			b.ReportAllocs()
			for b.Loop() {
				must(f.Match(env))
			}
		})
	}
}

func BenchmarkIndex(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			ix, _ := indexOf(b, order(w.of), w.sp)
			env := workloadEnv()
			b.ReportAllocs()
			for b.Loop() {
				must(0, ix.Keys(env, func([]byte, int) {}))
			}
		})
	}
}

// BenchmarkAttach is what a link with an SP and an OF costs.
func BenchmarkAttach(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		indexOf(b, order("date ASC"), expr("customer = 'ALFKI' AND COUNT(lines) > 3"))
	}
}

// BenchmarkHostileText should show the same MB/s at both sizes.
func BenchmarkHostileText(b *testing.B) {
	for _, shape := range hostileShapes {
		for _, size := range []int{4 << 10, 60 << 10} {
			src := shape.text(size)
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(src.Text)))
				b.ReportAllocs()
				for b.Loop() {
					_ = compileIndex(src)
				}
			})
		}
	}
}
