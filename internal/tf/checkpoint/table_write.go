package checkpoint

import "encoding/binary"

// encodeTable returns the table of some rows, which are sorted by key. As in TensorFlow, it is not compressed.
func encodeTable(rows []row) (table []byte) {
	add := func(rows []row) []byte {
		block := encodeBlock(rows)
		at := handle{uint64(len(table)), uint64(len(block))}
		table = appendSealed(table, block, uncompressed)
		return at.encode()
	}
	var list []row
	for len(rows) > 0 {
		n := 0
		for size := 0; n < len(rows) && size < blockSize; n++ {
			size += len(rows[n].key) + len(rows[n].value)
		}
		list = append(list, row{rows[n-1].key, add(rows[:n])})
		rows = rows[n:]
	}
	filters, listed := add(nil), add(list)
	return appendFooter(table, filters, listed)
}

func (h handle) encode() []byte {
	return binary.AppendUvarint(binary.AppendUvarint(nil, h.offset), h.size)
}

func encodeBlock(rows []row) (block []byte) {
	restarts := []uint32{0}
	for i, r := range rows {
		shared := 0
		if i%restartInterval != 0 {
			for before := rows[i-1].key; shared < min(len(before), len(r.key)) && before[shared] == r.key[shared]; {
				shared++
			}
		} else if i > 0 {
			restarts = append(restarts, uint32(len(block)))
		}
		for _, n := range []int{shared, len(r.key) - shared, len(r.value)} {
			block = binary.AppendUvarint(block, uint64(n))
		}
		block = append(append(block, r.key[shared:]...), r.value...)
	}
	for _, n := range append(restarts, uint32(len(restarts))) {
		block = binary.LittleEndian.AppendUint32(block, n)
	}
	return block
}

// appendSealed appends a block and its trailer.
func appendSealed(table, block []byte, compression byte) []byte {
	start := len(table)
	table = append(append(table, block...), compression)
	return binary.LittleEndian.AppendUint32(table, mask(extend(0, table[start:])))
}

// appendFooter ends a table, given the encoded handles of two of its blocks.
func appendFooter(table, filters, list []byte) []byte {
	padding := make([]byte, footerSize-8-len(filters)-len(list))
	table = append(append(append(table, filters...), list...), padding...)
	return binary.LittleEndian.AppendUint64(table, tableMagic)
}
