package annotation

import (
	"math"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/oql"
)

// ScheduledFor returns the time that a map of annotations asks for, or 0. If it
// has both a time and a delay, the time counts.
func ScheduledFor(annotations codec.Value, now int64) (int64, error) {
	for _, key := range [...]string{DeliveryTime, EnqueueTime} {
		switch v, _ := annotations.Get(key); {
		case v.IsNull():
		case v.Kind() == codec.KindTimestamp:
			return max(1, v.Timestamp()), nil
		default:
			ms, err := millis(key, "a timestamp, or milliseconds since 1970", v)
			return max(1, ms), err
		}
	}
	if v, _ := annotations.Get(DeliveryDelay); !v.IsNull() {
		ms, err := millis(DeliveryDelay, "a number of milliseconds", v)
		return now + ms, err
	}
	return 0, nil
}

func millis(key, want string, v codec.Value) (int64, error) {
	const most = 1 << 53 // exact in a float, and far from overflow when added to a time
	ms, isNumber := oql.PriorityOf(v)
	if !isNumber || ms < 0 || ms > most {
		return 0, fault.Errorf(fault.Invalid, "%s must be %s, got %s", key, want, fault.Describe(v))
	}
	return int64(math.Ceil(ms)), nil
}
