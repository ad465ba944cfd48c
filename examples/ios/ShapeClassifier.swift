// nncc build examples/shapes/shapes.onnx --emit=xcframework --image bgra --std 255
// Then drag nncc-out/shapes.xcframework and this file into the Xcode project.
// The tests check the framework's module with Clang; they have no Swift compiler for this file.

import CoreVideo
import shapes

struct ModelError: Error {
    let message: String
}

/// Classifies frames of 20x20 BGRA pixels. One instance serves one thread at a time.
final class ShapeClassifier {
    private var context: OpaquePointer?

    init() throws {
        let status = shapes_create(nil, &context)
        if status != NNCC_OK { throw ModelError(message: String(cString: shapes_status_string(status))) }
    }

    deinit { shapes_destroy(context) }

    func classify(_ frame: CVPixelBuffer) throws -> [Float] {
        guard CVPixelBufferGetPixelFormatType(frame) == kCVPixelFormatType_32BGRA,
              CVPixelBufferGetWidth(frame) == 20, CVPixelBufferGetHeight(frame) == 20
        else { throw ModelError(message: "the frame must be 20x20 BGRA") }
        CVPixelBufferLockBaseAddress(frame, .readOnly)
        defer { CVPixelBufferUnlockBaseAddress(frame, .readOnly) }

        let pixels = CVPixelBufferGetBaseAddress(frame)?.assumingMemoryBound(to: UInt8.self)
        var probabilities = [Float](repeating: 0, count: Int(SHAPES_OUTPUT0_ELEMENTS))
        if shapes_run(context, pixels, CVPixelBufferGetBytesPerRow(frame), &probabilities) != NNCC_OK {
            throw ModelError(message: String(cString: shapes_error(context)))
        }
        return probabilities
    }
}
