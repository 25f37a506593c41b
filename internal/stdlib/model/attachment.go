package model

import (
	"errors"
	"fmt"
	"net/http"
)

// MaxAttachment is the most bytes that one attachment may have.
const MaxAttachment = 32 << 20

const pdfType = "application/pdf"

// An Attachment is an image or a PDF.
type Attachment struct {
	// MediaType is image/png, image/jpeg, image/gif, image/webp or application/pdf.
	MediaType string
	Data      []byte
}

// NewAttachment tells the kind of a file by its contents.
func NewAttachment(data []byte) (Attachment, error) {
	if len(data) > MaxAttachment {
		return Attachment{}, fmt.Errorf("an attachment may hold %d MiB", MaxAttachment>>20)
	}
	mediaType := http.DetectContentType(data)
	switch mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp", pdfType:
		return Attachment{MediaType: mediaType, Data: data}, nil
	}
	return Attachment{}, errors.New("it is not a PNG, JPEG, GIF, WebP or PDF file; text belongs in the prompt")
}

// IsPDF reports whether a is a PDF, and so no image.
func (a Attachment) IsPDF() bool { return a.MediaType == pdfType }
