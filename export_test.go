package layoutopt

// OnCompile has f called as a session starts to compile a shape.
func OnCompile(f func()) Option {
	sessionsOwn := true // NewSession reads the options too
	return func(*request) {
		if !sessionsOwn {
			f()
		}
		sessionsOwn = false
	}
}

// Programs returns how many programs s holds.
func (s *Session) Programs() int {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	return len(s.cache.programs)
}
