package annotation

import "github.com/jpmq/jpmq/amqp/codec"

// A Route says where a message was published. Either part may be empty.
type Route struct{ Topic, Key string }

// WithRoute returns the set with those parts of a route that are not empty.
func (s Set) WithRoute(r Route) Set { return s.withText(Topic, r.Topic).withText(RoutingKey, r.Key) }

// Route is the reverse of WithRoute.
func (s Set) Route() Route {
	return Route{string(s.get(Topic).Bytes()), string(s.get(RoutingKey).Bytes())}
}

func (s Set) withText(key, text string) Set {
	if text == "" {
		return s
	}
	return s.with(codec.AppendSymbol(nil, key), codec.AppendString(nil, text))
}

// get returns the value of a key, or null.
func (s Set) get(name string) (value codec.Value) {
	for k, v := range s.pairs() {
		if key, _, _ := codec.Read(k); key.Is(name) {
			value, _, _ = codec.Read(v)
		}
	}
	return value
}
