package frames

import "io"

// File is what is needed of a file that is being written.
type File interface {
	io.WriterAt
	Truncate(size int64) error
}

// Writer appends frames to a file.
type Writer struct {
	file File
	size int64
}

// NewWriter continues a file after its first size bytes. If that leaves no header, it
// writes one.
func NewWriter(file File, h Header, size int64) (*Writer, error) {
	err := file.Truncate(size)
	if err == nil && size == 0 {
		_, err = file.WriteAt(h.encode(), 0)
	}
	return &Writer{file: file, size: max(size, HeaderSize)}, err
}

// Size returns that of the file.
func (w *Writer) Size() int64 { return w.size }

// Append writes a frame. After a failure it may be tried again.
func (w *Writer) Append(f Frame) error {
	_, err := w.file.WriteAt(f.appendHeader(make([]byte, 0, frameHeaderSize), w.size), w.size)
	if err == nil {
		_, err = w.file.WriteAt(f.Body, w.size+frameHeaderSize)
	}
	if err != nil {
		_ = w.file.Truncate(w.size) // if this fails too, the part that was written reads as a torn tail
		return err
	}
	w.size += frameHeaderSize + int64(len(f.Body))
	return nil
}

// TakeBack drops the frames since the file had a size.
func (w *Writer) TakeBack(size int64) error {
	w.size = size
	return w.file.Truncate(size)
}
