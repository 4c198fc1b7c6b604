package wordpiece

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// A Vocabulary is a set of pieces in one block of bytes, so that a tensor can hold it. Its hash has a random seed, so
// only the process that made it can read it.
//
// It is a hash table with linear probing: the number of slots, which is a power of two, the size of the longest piece, the
// slots, and then each piece after its size. A slot holds where a piece's size is, or 0. All the numbers are uint32.
type Vocabulary []byte

const numberBytes = 4

// The offsets of a Vocabulary's first three parts.
const (
	slotCountAt = iota * numberBytes
	longestAt
	slotsAt
)

var seed = maphash.MakeSeed()

// NewVocabulary returns the set of the pieces whose ids are not Missing.
func NewVocabulary(pieces []string, ids []int64) (Vocabulary, error) {
	if len(ids) != len(pieces) {
		return nil, errMismatch
	}
	slots := 2 << bits.Len(uint(len(pieces)))
	size, textBytes, longest := slotsAt+numberBytes*slots, 0, 0
	for _, piece := range pieces {
		textBytes, longest = textBytes+numberBytes+len(piece), max(longest, len(piece))
	}
	v, err := memory.Grow(Vocabulary(nil), size+textBytes)
	if err != nil {
		return nil, err
	}
	v = v[:size]
	binary.LittleEndian.PutUint32(v[slotCountAt:], uint32(slots))
	binary.LittleEndian.PutUint32(v[longestAt:], uint32(longest))
	for i, piece := range pieces {
		if ids[i] != Missing {
			slot, _ := v.find(piece)
			binary.LittleEndian.PutUint32(v[slot:], uint32(len(v)))
			v = append(binary.LittleEndian.AppendUint32(v, uint32(len(piece))), piece...)
		}
	}
	return v, nil
}

func (v Vocabulary) number(at int) int { return int(binary.LittleEndian.Uint32(v[at:])) }

// find returns where the slot of a piece is, or the free one that it would take.
func (v Vocabulary) find(piece string) (slot int, found bool) {
	slots, hash := v.number(slotCountAt), int(maphash.String(seed, piece))
	for step := range slots {
		slot = slotsAt + numberBytes*((hash+step)&(slots-1))
		at := v.number(slot)
		if at == 0 {
			break
		}
		if string(v[at+numberBytes:][:v.number(at)]) == piece {
			return slot, true
		}
	}
	return slot, false
}

// Cut gives the same rows as a Search, but looks pieces up directly, where a Search asks a TensorFlow table in rounds.
func (v Vocabulary) Cut(options *Options, words []string) (*Rows, error) {
	ids, err := memory.Int64s.Get(len(words))
	if err != nil {
		return nil, err
	}
	defer memory.Int64s.Put(ids)
	for _, word := range words {
		id := int64(Missing)
		if _, found := v.find(word); found {
			id = 0
		}
		ids = append(ids, id)
	}
	s, indexes, err := NewSearch(options, words, ids)
	if err != nil {
		return nil, err
	}
	c := cutter{Options: options, vocabulary: v}
	for _, at := range s.unfinished {
		if err := c.cut(place{word: s.Words[at.word], cuts: s.Cuts[at.firstCut:]}); err != nil {
			return nil, err
		}
	}
	s.unfinished = nil
	return s.Rows(words, indexes)
}

// A cutter cuts words into pieces, and reuses its buffers from one word to the next.
type cutter struct {
	*Options
	vocabulary Vocabulary
	charEnds   []int32
	suffix     []byte
}

// cut records where each piece of a word ends, from the start of the word on.
func (c *cutter) cut(p place) (err error) {
	c.charEnds, err = appendCharEnds(c.charEnds[:0], p.word, 0)
	if err != nil {
		return err
	}
	for ends := c.charEnds; len(ends) > 0; {
		if _, err := c.setCandidates(&p, ends); err != nil {
			return err
		}
		count := c.longestPiece(p)
		if count == 0 {
			p.cuts[p.start], count = -ends[0], 1
			if !c.SplitUnknownCharacters {
				return nil
			}
		} else {
			p.cuts[p.start] = ends[count-1]
		}
		p.start, ends = int(ends[count-1]), ends[count:]
	}
	return nil
}

// longestPiece returns how many characters the longest piece at a place has, or 0 if there is none.
func (c *cutter) longestPiece(p place) int {
	most := c.vocabulary.number(longestAt)
	for count := min(len(p.ends), most); count > 0; count-- {
		piece := p.word[p.start:p.ends[count-1]]
		if p.start > 0 {
			c.suffix = append(append(c.suffix[:0], c.SuffixIndicator...), piece...)
			piece = memory.String(c.suffix)
		}
		if _, found := c.vocabulary.find(piece); found {
			return count
		}
	}
	return 0
}
