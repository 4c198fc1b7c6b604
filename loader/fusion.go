package loader

// Fusion says what optimising a model did.
type Fusion struct {
	// Fused counts the nodes of each fused op that took the place of stock ones.
	Fused map[string]int `json:"fused"`
	// Unfused lists the likely candidates that were left alone.
	Unfused []Unfused `json:"unfused,omitempty"`
	// Skipped says why nothing could be fused in this process, if that is so.
	Skipped string `json:"skipped,omitempty"`
}

// Unfused stands for the candidates of one kind that were left alone for one reason.
type Unfused struct {
	// Kind names the pattern, such as "layer norm".
	Kind   string `json:"kind"`
	Reason string `json:"reason"`
	// Node names the first of them, and Count says how many there are.
	Node  string `json:"node"`
	Count int    `json:"count"`
}
