package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A vocabulary gives each token its number. A piece that continues a word starts with ##.
type vocabulary map[string]int64

func readVocabulary(path string) (vocabulary, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	v := vocabulary{}
	for id, token := range strings.Split(string(text), "\n") {
		v[strings.TrimSpace(token)] = int64(id)
	}
	for _, token := range []string{"[CLS]", "[SEP]", "[UNK]"} {
		if _, ok := v[token]; !ok {
			return nil, fmt.Errorf("%s: the token %s is missing", path, token)
		}
	}
	return v, nil
}

var (
	accents = regexp.MustCompile(`\p{Mn}`)
	// A punctuation mark or a Chinese character is a word by itself.
	words = regexp.MustCompile(`[[:punct:]\pP\p{Han}]|[^[:punct:]\pP\p{Han}\pZ\pC]+`)
)

// tokenize splits a sentence as BERT's uncased tokenizer does.
func (v vocabulary) tokenize(sentence string) []int64 {
	ids := []int64{v["[CLS]"]}
	for _, word := range words.FindAllString(accents.ReplaceAllString(norm.NFD.String(strings.ToLower(sentence)), ""), -1) {
		ids = append(ids, v.pieces(word)...)
	}
	return append(ids, v["[SEP]"])
}

// pieces takes the longest known piece off the front of a word, again and again.
func (v vocabulary) pieces(word string) (ids []int64) {
	const longestWord = 100
	for start, end, prefix := 0, len(word), ""; start < len(word); end-- {
		if end == start || len(word) > longestWord {
			return []int64{v["[UNK]"]}
		}
		if id, ok := v[prefix+word[start:end]]; ok {
			ids, start, end, prefix = append(ids, id), end, len(word)+1, "##"
		}
	}
	return ids
}
