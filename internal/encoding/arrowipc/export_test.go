package arrowipc

// ErrInternal lets tests tell a refusal from a recovered fault.
var ErrInternal = errInternal
