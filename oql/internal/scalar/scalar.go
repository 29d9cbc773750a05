// Package scalar holds the functions on reals that evaluation and interval arithmetic
// must compute alike, to the last bit.
package scalar

import "math"

const (
	// EarthRadius is the mean one, in km.
	EarthRadius = 6371.0088
	// Degree is one in radians.
	Degree = math.Pi / 180
)

// Power is math.Pow, with a short cut for squares.
func Power(x, y float64) float64 {
	if y == 2 {
		return x * x
	}
	return math.Pow(x, y)
}

// Distance returns the km between two places, by the haversine formula. It is NaN for
// a latitude beyond a pole. Longitudes go round.
func Distance(lat1, lon1, lat2, lon2 float64) float64 {
	if math.Abs(lat1) > 90 || math.Abs(lat2) > 90 {
		return math.NaN()
	}
	north := math.Sin((lat1 - lat2) * (Degree / 2))
	east := math.Sin((withinTurn(lon1) - withinTurn(lon2)) * (Degree / 2))
	return Arc(north*north + math.Cos(lat1*Degree)*math.Cos(lat2*Degree)*(east*east))
}

// Arc returns the km that a haversine stands for.
func Arc(haversine float64) float64 {
	return 2 * EarthRadius * math.Asin(math.Sqrt(min(max(haversine, 0), 1)))
}

func withinTurn(degrees float64) float64 {
	if math.Abs(degrees) > 360 {
		return math.Mod(degrees, 360)
	}
	return degrees
}
